"""Measures l5kit's DataLoader, then each of rasterfeed's paths, on the same cores. Prints CSV."""

import subprocess
from pathlib import Path

import measure

ON_GPU = ["--device", "cuda:0", "--dtype", "bfloat16", "--channels-last", "--batch-size", "256"]
HOST_PATHS = {
    "cpu: uint8 on the CPU": ["--renderer", "cpu"],
    "cpu: float32 on the CPU": ["--renderer", "cpu", "--dtype", "float32"],
}
GPU_PATHS = {
    "cpu: bfloat16 on the GPU": ["--renderer", "cpu", *ON_GPU],
    "gl through the ring: bfloat16 on the GPU": ["--renderer", "gl", "--no-gl-direct", *ON_GPU],
    "gl direct: bfloat16 on the GPU": ["--renderer", "gl", *ON_GPU],
    "cuda: bfloat16 on the GPU": ["--renderer", "cuda", *ON_GPU],
}


def main() -> None:
    parser = measure.parser_with_input(__doc__)
    parser.add_argument("--l5kit-python", required=True, help="a Python that has l5kit 1.5.0")
    args = parser.parse_args()
    script = Path(__file__).with_name("l5kit_baseline.py")
    command = [args.l5kit_python, "-W", "ignore", script, *measure.input_flags(args), "--seconds", str(args.seconds)]
    baseline = float(subprocess.check_output(command, text=True).split()[-1])
    print("path,samples_per_second,times_l5kit,first_batch_seconds")
    print(f"l5kit,{baseline:.1f},1,")
    for name, flags in {**HOST_PATHS, **(GPU_PATHS if measure.count_gpus() else {})}.items():
        result = measure.result_of(measure.start_bench(args, flags))
        rate = result["samples_per_second"]
        print(f"{name},{rate:.0f},{rate / baseline:.1f},{result['first_batch_seconds']:.2f}", flush=True)


if __name__ == "__main__":
    main()
