#include <algorithm>
#include <deque>

#include "cli/gpu.h"
#include "cli/input.h"
#include "cli/loader_flags.h"
#include "cli/npy.h"
#include "cli/unfinished_file.h"
#include "formats/core/formats.h"

namespace rasterfeed::cli {
namespace {

/// Files that an earlier export wrote for other keys would pass for parts of this one.
void refuse_mixed_export(const Batch& batch, const fs::path& indices, const fs::path& out) {
  bool replaces_some = false;
  fs::path other;
  for (const fs::path& file : fs::directory_iterator(out)) {
    if (std::error_code unknown; file.extension() != ".npy" || fs::equivalent(file, indices, unknown)) continue;
    const bool is_replaced = std::ranges::count(batch.arrays, file.stem().string(), &Array::key) > 0;
    replaces_some = replaces_some || is_replaced;
    if (!is_replaced) other = file;
  }
  if (replaces_some && !other.empty()) {
    fail_input("{}: its folder holds an earlier export, and this one would not replace it; move it, or change --out",
               other.string());
  }
}

/// One key's file. It holds what a single batch of all the samples would hold.
class KeyFile : public UnfinishedFile {
 public:
  KeyFile(const fs::path& folder, const Fields& fields, const Array& first)
      : UnfinishedFile(folder / (first.key + ".npy")),
        field_(*std::ranges::find_if(
            fields.all(),
            [&first](const Field& field) { return field.key == first.key && field.presence != Presence::never; })),
        dtype_(first.dtype),
        shape_(first.shape) {
    // The length is known only at the end, so the header gets room for any.
    length() = INT64_MAX;
    const std::string placeholder = header();
    OutputFile::append(placeholder.data(), placeholder.size());
    header_bytes_ = placeholder.size();
    length() = 0;
  }

  /// `earlier_rows` has the rows of each ragged axis in the batches before this one. AXIS_ptr adds to `axis_rows`.
  void append(const Array& array, std::span<const std::int64_t> earlier_rows, std::span<std::int64_t> axis_rows) {
    std::vector<std::byte> buffer;
    const void* const values = on_host(array, buffer);
    const bool is_ptr = field_.origin == Origin::axis;
    const RaggedAxis counted = is_ptr ? field_.ragged : field_.indexes;
    if (!counted) {
      length() += array.shape[0];
      return OutputFile::append(values, array.bytes());
    }
    // A batch's first offset is the last of the batch before.
    const std::size_t skipped = is_ptr && length() > 0 ? 1 : 0;
    const std::span numbers =
        std::span(static_cast<const std::int64_t*>(values), array.bytes() / sizeof(std::int64_t)).subspan(skipped);
    const std::size_t planes = field_.is_ragged_last ? array.shape[0] : 1;
    std::vector<std::int64_t> shifted(numbers.size());
    for (std::size_t i = 0; i < shifted.size(); ++i) {
      const std::int64_t number = numbers[i % planes * (numbers.size() / planes) + i / planes];
      shifted[i] = number < 0 ? number : number + earlier_rows[counted.number];
    }
    if (is_ptr) axis_rows[counted.number] = shifted.back();
    length() += array.shape[growing_axis()] - static_cast<std::int64_t>(skipped);
    OutputFile::append(shifted.data(), shifted.size() * sizeof(std::int64_t));
  }

  void write_header() const { overwrite_start(header()); }

 private:
  std::size_t growing_axis() const { return field_.is_ragged_last ? 1 : 0; }
  std::int64_t& length() { return shape_[growing_axis()]; }
  /// A file can grow along its last axis only in Fortran's order.
  std::string header() const { return npy_header(dtype_, shape_, field_.is_ragged_last, header_bytes_); }

  const Field& field_;
  DType dtype_;
  std::vector<std::int64_t> shape_;
  std::size_t header_bytes_ = 0;
};

void run_export(const Input& input, LoaderOptions options, const fs::path& indices, const fs::path& out) {
  const Dataset dataset = open_samples(input, indices);
  const Formats formats(load_config(input.config));
  const Fields& fields = formats.fields();
  const RecordLayout layout(fields, fields.groups_of(fields.wanted(false, {})));
  // Ragged rows come on top of this.
  const auto sample_bytes = static_cast<std::int64_t>(layout.picture.values() + layout.record_bytes);
  options.batch_size = std::clamp<std::int64_t>((64 << 20) / sample_bytes, 1, 64);
  options.image_dtype = DType::uint8;

  make_folders(out);
  std::error_code unknown;
  if (const auto space = fs::space(out, unknown);
      !unknown && space.available / sample_bytes < std::uint64_t(dataset.size())) {
    fail_input("{}: {} samples need {} MiB, and {} MiB are free; choose fewer with --indices", out.string(),
               dataset.size(), dataset.size() * sample_bytes >> 20, space.available >> 20);
  }
  std::deque<KeyFile> files;
  std::vector<std::int64_t> axis_rows(fields.axes().size());
  for (const Batch& batch : Loader(dataset, std::move(options))) {
    stop_if_interrupted();
    if (files.empty()) refuse_mixed_export(batch, indices, out);
    const std::vector<std::int64_t> earlier_rows = axis_rows;
    for (std::size_t i = 0; i < batch.arrays.size(); ++i) {
      if (i == files.size()) files.emplace_back(out, fields, batch.arrays[i]);
      files[i].append(batch.arrays[i], earlier_rows, axis_rows);
    }
  }
  for (const KeyFile& file : files) file.write_header();
  for (const KeyFile& file : files) file.finish();
  fmt::print("{}: {} samples, in {} files\n", one_line(out.string()), dataset.size(), files.size());
}

}  // namespace

void add_export(Command program) {
  static struct {
    Input input;
    LoaderOptions loader;
    fs::path indices, out;
  } v;
  const Command command = program.add("export", "Write samples to .npy files, one for each key");
  command.path("--out", v.out, "DIR", "The folder for the files").required();
  command.path("--indices", v.indices, "FILE", "A .npy file of the samples to write, in order (default: all)");
  add_random_flags(command, v.loader);
  add_device_flags(command, v.loader);
  add_input_flags(command, v.input);
  add_drawing_flags(command, v.loader);
  command.on_run([] { run_export(v.input, v.loader, v.indices, v.out); });
}

}  // namespace rasterfeed::cli
