"""Trains ResNet-18 (bfloat16, channels-last, batch 256) on a batch that stays on the GPU, then from the feed.

It also takes a timeline of the fed run, and says how much of the time of the ring's copies overlaps the trainer's
kernels. Limit the cores with taskset.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import measure
import torch
import torchvision

import rasterfeed

Batch = dict[str, Any]
BATCH_SIZE = 256


def make_step(batch: Batch, trains: bool) -> Callable[[Batch], None]:
    model = torchvision.models.resnet18(num_classes=batch["target_positions"][0].numel())
    model.conv1 = torch.nn.Conv2d(batch["image"].shape[1], 64, 7, 2, 3, bias=False)
    model.to("cuda", memory_format=torch.channels_last)
    optimiser = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9)

    def step(batch: Batch) -> None:
        with torch.autocast("cuda", torch.bfloat16):
            error = model(batch["image"]).view_as(batch["target_positions"]) - batch["target_positions"]
        optimiser.zero_grad()
        (error.abs() * batch["target_availabilities"][..., None]).mean().backward()
        optimiser.step()

    @torch.inference_mode()
    def predict(batch: Batch) -> None:
        model(batch["image"])

    if not trains:
        model.eval().bfloat16()
    return step if trains else predict


def rate_of(step: Callable[[Batch], None], batches: Iterator[Batch], seconds: float) -> float:
    for batch in itertools.islice(batches, 30):
        step(batch)
    torch.cuda.synchronize()
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        step(next(batches))
        count += BATCH_SIZE
    torch.cuda.synchronize()
    return count / (time.perf_counter() - start)


def describe_overlap(step: Callable[[Batch], None], batches: Iterator[Batch]) -> str:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for batch in itertools.islice(batches, 20):
            step(batch)
        torch.cuda.synchronize()
    events = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    copies = [event.time_range for event in events if "Pinned -> Device" in event.name]
    kernels = [
        event.time_range
        for event in events
        if not event.name.startswith(("Memcpy", "Memset")) and "rasterfeed" not in event.name
    ]
    expanding = sum(event.time_range.elapsed_us() for event in events if "rasterfeed" in event.name)
    copying = sum(copy.elapsed_us() for copy in copies)
    both = sum(max(min(copy.end, run.end) - max(copy.start, run.start), 0) for copy in copies for run in kernels)
    return (
        f"in 20 steps, {len(copies)} copies from the pinned ring took {copying / 1e3:.1f} ms, "
        f"{both / max(copying, 1):.0%} of it while a kernel ran; our kernels took {expanding / 1e3:.1f} ms"
    )


def main() -> None:
    parser = measure.parser_with_input(__doc__)
    parser.add_argument("--renderers", nargs="+", default=["auto", "cpu", "gl"])
    parser.add_argument("--inference", action="store_true", help="only run the model forward")
    parser.add_argument("--timeline", action="store_true")
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    kind = rasterfeed.EgoDataset if args.dataset == "ego" else rasterfeed.AgentDataset
    dataset = kind(args.config, args.source, data_root=args.data)

    def feed(renderer: str) -> Iterator[Batch]:
        loader = rasterfeed.DataLoader(
            dataset, BATCH_SIZE, shuffle=True, drop_last=True, renderer=renderer,
            device="cuda", image_dtype=torch.bfloat16, channels_last=True,
        )  # fmt: skip
        return itertools.chain.from_iterable(itertools.repeat(loader))

    batch = next(feed("cpu"))
    step = make_step(batch, not args.inference)
    for renderer in args.renderers:
        # A GPU slows as it warms, so each renderer gets a baseline of its own.
        resident = rate_of(step, itertools.repeat(batch), args.seconds)
        rate = rate_of(step, feed(renderer), args.seconds)
        print(f"{renderer}: {rate:.0f} samples/s, {rate / resident:.1%} of the resident {resident:.0f}")
    # Last, because the profiler slows all that follows it.
    if args.timeline:
        batches = feed(args.renderers[0])
        rate_of(step, batches, 0.1)
        print(describe_overlap(step, batches))


if __name__ == "__main__":
    main()
