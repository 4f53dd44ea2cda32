#include <algorithm>

#include "cli/doctor/checks.h"
#include "program.h"

namespace rasterfeed::test {
namespace {

using cli::Health;
using probe::EglKind;
using probe::Outcome;

/// A line for each verdict of that health.
std::string those(const cli::Verdicts& verdicts, Health health) {
  std::string text;
  for (const cli::Verdict& verdict : verdicts) {
    if (verdict.health == health) text += verdict.topic + ": " + verdict.finding + " -> " + verdict.fix + "\n";
  }
  return text;
}

/// A sound host with two GPUs, of which CUDA shows EGL's second.
class GpuVerdicts : public ::testing::Test {
 protected:
  std::string said(Health health) const { return those(cli::judge_gpus(survey), health); }

  void expect_one_wrong(std::string_view finding, std::string_view fix) const {
    const std::string wrong = said(Health::wrong);
    EXPECT_EQ(std::ranges::count(wrong, '\n'), 1) << wrong;
    EXPECT_TRUE(contains(wrong.substr(0, wrong.find(" -> ")), finding));
    EXPECT_TRUE(contains(wrong.substr(std::min(wrong.find(" -> "), wrong.size())), fix));
  }

  void find_no_gpu(const std::string& error) {
    survey.cuda.gpus.clear();
    survey.cuda.error = error;
    survey.trials.clear();
  }

  const probe::Trial works{Outcome::works, "the card"};
  cli::GpuSurvey survey{.has_device_files = true,
                        .has_pci_gpu = true,
                        .hides_gpus = true,
                        .cuda = {.driver_version = 13010, .runtime_version = 13000, .gpus = {{"H100", {2}, 90}}},
                        .egl = {{EglKind::nvidia, {1}}, {EglKind::nvidia, {2}}, {EglKind::software}},
                        .trials = {{works, works, works, works, works, works}}};
};

TEST_F(GpuVerdicts, MatchEglsDevicesToCudasByUuid) {
  EXPECT_EQ(said(Health::wrong) + said(Health::note), "");
  for (const char* part : {"serves CUDA 13.1", "EGL device 0: an NVIDIA GPU that CUDA does not show",
                           "EGL device 1: cuda:0, H100", "EGL device 2: Mesa", "cuda:0 GL: in hardware: the card",
                           "cuda:0 kernel", "cuda:0 pinning", "cuda:0 gl to ring", "cuda:0 gl direct"}) {
    EXPECT_TRUE(contains(said(Health::ok), part));
  }
}

TEST_F(GpuVerdicts, FindNoFaultInHavingNoGpu) {
  find_no_gpu("none");
  survey.cuda.finds_none = 1;
  EXPECT_TRUE(contains(said(Health::note), "CUDA_VISIBLE_DEVICES hides"));
  EXPECT_EQ(said(Health::wrong), "");
  survey = {.has_pci_gpu = true, .egl_failure = "error while loading shared libraries: libEGL.so.1"};
  EXPECT_TRUE(contains(said(Health::note), "--gpus all"));
  EXPECT_EQ(said(Health::wrong), "");
  survey = {.built_with_cuda = false, .built_with_gl = false};
  EXPECT_TRUE(contains(said(Health::note), "no NVIDIA GPU"));
  EXPECT_EQ(said(Health::wrong), "");
}

TEST_F(GpuVerdicts, SayWhyCudaDoesNotReachAGpuThatIsThere) {
  find_no_gpu("unknown error");
  expect_one_wrong("CUDA does not start: unknown error", "nvidia-smi");
  survey.cuda.driver_version = 12040;
  expect_one_wrong("serves CUDA 12.4, but this build uses 13.0", "a CUDA 12 Toolkit");
  survey.cuda.driver_version = 0;
  expect_one_wrong("libcuda.so.1", "`compute`");
  survey.built_with_cuda = false;
  expect_one_wrong("built without CUDA", "build again");
}

TEST_F(GpuVerdicts, NameACardThatIsTooOld) {
  survey.cuda.gpus[0].capability = 70;
  expect_one_wrong("capability 7.0, is too old", "CUDA 12");
  survey.cuda.runtime_version = 12080;
  EXPECT_EQ(said(Health::wrong), "");
}

TEST_F(GpuVerdicts, OnlyNoteThatGlIsAbsentSinceTheCudaRendererNeedsNone) {
  survey.egl = {{EglKind::software}};
  survey.trials = {{works, works}};
  EXPECT_TRUE(contains(said(Health::note), "cuda:0 GL: no EGL device"));
  EXPECT_EQ(said(Health::wrong), "");
  survey.cuda.gpus[0].name = "H100 MIG 1g.10gb";
  EXPECT_TRUE(contains(said(Health::note), "a MIG instance has no OpenGL"));
  survey.egl_failure = "error while loading shared libraries: libEGL.so.1";
  EXPECT_TRUE(contains(said(Health::note), "libEGL.so.1"));
  EXPECT_EQ(said(Health::wrong), "");
  survey.egl_failure = "it crashed";
  expect_one_wrong("it crashed", "libegl1");
}

TEST_F(GpuVerdicts, GiveEachFailedTrialItsFix) {
  const probe::Trial fails{Outcome::fails, "no"};
  survey.trials = {{fails}};
  expect_one_wrong("cuda:0: no", "another process");
  survey.trials = {{works, works, works, works, works, fails}};
  expect_one_wrong("cuda:0 kernel: no, so no batch", "-DCMAKE_CUDA_ARCHITECTURES=90");
  survey.trials = {{works, fails, works, works, works}};
  expect_one_wrong("cuda:0 pinning: no, so copies are staged", "ulimit -l");
  survey.trials = {{works, works, {Outcome::no_answer, "silent"}}};
  expect_one_wrong("cuda:0 GL: silent", "nvidia-smi");
  survey.trials = {{works, works, works, fails, works}};
  expect_one_wrong("gl to ring: no, so gl reads back", "update the driver");
  survey.trials = {{works, works, works, works, fails}};
  expect_one_wrong("gl direct: no, so gl goes through the host", "update the driver");
}

TEST_F(GpuVerdicts, AllowNoTrialThatCouldTouchAHiddenGpu) {
  const probe::Gpu& gpu = survey.cuda.gpus[0];
  EXPECT_TRUE(cli::may_try_gl(survey, gpu));
  survey.egl = {{EglKind::nvidia}, {EglKind::nvidia}};
  EXPECT_FALSE(cli::may_try_gl(survey, gpu));
  EXPECT_TRUE(contains(said(Health::note), "not tried"));
  survey.egl.pop_back();
  EXPECT_TRUE(cli::may_try_gl(survey, gpu));
}

TEST(HostVerdicts, TellLittleFromTooLittle) {
  const auto said = [](const cli::HostSurvey& survey, Health health) { return those(cli::judge_host(survey), health); };
  EXPECT_TRUE(contains(said({64, 16, 2, 1 << 30}, Health::ok), "16 of 64 may be used, and 2 by this rank"));
  EXPECT_TRUE(contains(said({64, 1, 1, 1 << 30}, Health::note), "--cpus"));
  EXPECT_TRUE(contains(said({8, 8, 8, 64 << 20}, Health::note), "64 MiB free"));
  EXPECT_EQ(said({8, 1, 1, 64 << 20}, Health::wrong), "");
  EXPECT_TRUE(contains(said({8, 8, 8, 0}, Health::wrong), "--shm-size"));
  EXPECT_TRUE(contains(said({8, 8, 8, 1 << 30, "read-only"}, Health::wrong), "read-only"));
}

class Doctor : public Program {
 protected:
  /// Its report, where something must be wrong.
  std::string complaints(const Words& words) const {
    expect_error(words, " wrong");
    const std::string report = text_of(folder / "command.out");
    return report.substr(std::min(report.find("WRONG"), report.size()));
  }

  const Variable no_gpu{"CUDA_VISIBLE_DEVICES", ""};
};

TEST_F(Doctor, FindsNothingWrongWithoutAGpuAndDrawsSamples) {
  const std::string report = output_of(on_town({"doctor", "--dataset", "ego"}));
  for (const char* part :
       {"cores", "/dev/shm", "driver", "60 samples of 9 x 50 x 72; 32 were drawn", "Nothing is wrong"}) {
    EXPECT_TRUE(contains(report, part));
  }
#ifdef RASTERFEED_HAS_GL
  EXPECT_TRUE(contains(report, "in software: llvmpipe"));
#endif
}

TEST_F(Doctor, LooksOverTheDataFolderWithoutBuildingAStore) {
  const Variable root("L5KIT_DATA_FOLDER", data);
  EXPECT_TRUE(contains(output_of({"doctor"}), "town.zarr has 2 scenes"));
  fs::remove(data / source.path / "agents/0");
  EXPECT_TRUE(contains(complaints({"doctor"}), "agents/0: this chunk is missing"));
  EXPECT_FALSE(fs::exists(cache));
  EXPECT_TRUE(contains(complaints(on_town({"doctor"})), "agents/0: this chunk is missing"));
  fs::remove_all(data / "scenes");
  write_file(data / "train.tar", "packed");
  EXPECT_TRUE(contains(complaints({"doctor"}), "train.tar: the data is still in its tar"));
  EXPECT_TRUE(contains(complaints({"doctor", "--data", "no\x1b[2Jwhere"}), "no\\x1b[2Jwhere: there is no such folder"));
}

TEST_F(Doctor, OutlivesADriverThatCrashesOrHangs) {
#ifndef RASTERFEED_HAS_GL
  GTEST_SKIP() << "this build has no GL";
#endif
  const Variable timeout("RASTERFEED_TIMEOUT", "1");
  for (const auto [script, named] : {std::array{"echo 'bad driver' >&2; kill -9 $$",
                                                "rasterfeed-probe-gl was killed by signal 9 (Killed) (bad driver)"},
                                     {"exec sleep 100", "rasterfeed-probe-gl gave no answer for 1 s"}}) {
    fake_helper("rasterfeed-probe-gl", script);
    const std::string report = complaints({"doctor", "--data", data});
    EXPECT_TRUE(contains(report, named));
    EXPECT_TRUE(contains(report, "town.zarr has 2 scenes"));
  }
}

}  // namespace
}  // namespace rasterfeed::test
