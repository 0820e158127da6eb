"""Decoding and resizing against Pillow, bit for bit, and their times."""

import random
import struct
import time
import timeit
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin
from programs import ROOT, require, run

Size = tuple[int, int]
Region = tuple[int, int, int, int]  # Left, top, width, height.
Picture = Any

PIXELS = ROOT / "build" / "graft_pixels"
ORIENTATION_TAG = 0x0112


@dataclass
class Job:
    """A line for pixels.cpp."""

    action: str
    file: Path
    size: Size = (1, 1)
    filter: int = 0
    box: Region = (0, 0, 1, 1)
    keep: Region = (0, 0, 1, 1)


def run_jobs(jobs: list[Job], scratch: Path, runs: int = 1) -> list[float]:
    """Writes job i's pixels to i.ppm, and gives the seconds."""
    with open(scratch / "jobs", "w") as lines:
        for i, job in enumerate(jobs):
            numbers = (*job.size, job.filter, *job.box, *job.keep)
            print(job.action, runs, job.file, scratch / f"{i}.ppm", *numbers, file=lines)
    return [float(line) for line in run(PIXELS, scratch / "jobs").split()]


def corners(region: Region) -> Region:
    left, top, width, height = region
    return left, top, left + width, top + height


def pillow_decoded(file: Path) -> Picture:
    with Image.open(file) as picture:
        ImageOps.exif_transpose(picture, in_place=True)
        return picture.convert("RGB")


def pillow_resized(picture: Picture, job: Job) -> Picture:
    return picture.resize(job.size, job.filter, corners(job.box)).crop(corners(job.keep))


def pillow_result(job: Job) -> Picture:
    picture = pillow_decoded(job.file)
    return picture if job.action == "decode" else pillow_resized(picture, job)


def require_same_pixels(jobs: list[Job], scratch: Path) -> None:
    run_jobs(jobs, scratch)
    for i, job in enumerate(jobs):
        with Image.open(scratch / f"{i}.ppm") as found:
            require(np.array_equal(found, pillow_result(job)), f"differs from Pillow: {job}")


def noise(size: Size, mode: str = "RGB") -> Picture:
    return Image.frombytes(mode, size, random.Random(0).randbytes(size[0] * size[1] * 4))


def exif_of(orientation: int) -> bytes:
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    return bytes(exif.tobytes())


def deep_png(size: Size, colour_type: int, channels: int) -> bytes:
    """16 bits a sample, which Pillow reads but does not write."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    dice = random.Random(0)
    rows = b"".join(b"\0" + dice.randbytes(2 * channels * size[0]) for _ in range(size[1]))
    header = b"IHDR" + struct.pack(">IIBBBBB", *size, 16, colour_type, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND")


def variants() -> Iterator[tuple[Picture, str, dict[str, Any]]]:
    """Pictures, with a format and options to save them in."""
    size = (67, 45)
    rgb, rgba = noise(size), noise(size, "RGBA")
    xmp = b'<rdf:Description tiff:Orientation="6"/>'
    for kind in ("JPEG", "PNG", "WEBP"):
        for orientation in range(10):
            yield rgb, kind, {"exif": exif_of(orientation)}
        for odd_size in ((1, 1), (10000, 1), (1, 10000)):
            yield noise(odd_size), kind, {}
        yield rgb, kind, {"xmp": xmp}
    for mode in ("L", "RGB", "CMYK"):
        for progressive in (False, True):
            for subsampling in range(3):
                yield noise(size, mode), "JPEG", {"progressive": progressive, "subsampling": subsampling}
    yield rgb, "JPEG", {"keep_rgb": True}
    yield rgb, "JPEG", {"restart_marker_blocks": 2}
    for mode in ("1", "L", "LA", "RGBA"):
        yield noise(size, mode), "PNG", {}
    for bits in (1, 2, 4, 8):
        yield rgb.quantize(2**bits), "PNG", {"bits": bits, "transparency": 1}
    yield rgb, "PNG", {"transparency": rgb.getpixel((0, 0))}
    for compressed in (False, True):
        profile, packet = PngImagePlugin.PngInfo(), PngImagePlugin.PngInfo()
        profile.add_text("Raw profile type exif", f"\nexif\n32\n{exif_of(8).hex()}\n", zip=compressed)
        packet.add_itxt("XML:com.adobe.xmp", xmp.decode(), zip=compressed)
        yield from ((rgb, "PNG", {"pnginfo": texts}) for texts in (profile, packet))
    for lossless in (False, True):
        yield rgba, "WEBP", {"lossless": lossless}
    for kind in ("MPO", "PNG", "WEBP"):
        yield rgb, kind, {"save_all": True, "append_images": [ImageOps.flip(rgb)]}
    inset = ImageOps.expand(rgba, 10)  # Its frames are smaller than its canvas.
    yield inset, "WEBP", {"save_all": True, "append_images": [ImageOps.flip(inset)]}


def check_decoding(scratch: Path) -> str:
    files = []
    for i, (picture, kind, options) in enumerate(variants()):
        files.append(scratch / f"{i}-{picture.mode}.{kind}")
        picture.save(files[-1], kind, **options)
    for colour_type, channels in ((2, 3), (4, 2), (6, 4)):
        files.append(scratch / f"deep{colour_type}.png")
        files[-1].write_bytes(deep_png((9, 7), colour_type, channels))
    require_same_pixels([Job("decode", file) for file in files], scratch)
    return f"{len(files)} files equal Pillow's"


def random_region(size: Size, dice: random.Random) -> Region:
    if dice.random() < 0.5:
        return 0, 0, *size
    left, top = dice.randrange(size[0]), dice.randrange(size[1])
    return left, top, dice.randint(1, size[0] - left), dice.randint(1, size[1] - top)


def check_resizing(scratch: Path) -> str:
    dice = random.Random(0)

    def random_size() -> Size:
        width, height = (dice.randint(1, dice.choice((4, 40, 400))) for _ in range(2))
        return width, height

    jobs = []
    for i in range(200):
        file = scratch / f"{i}.{dice.choice(('jpg', 'png'))}"
        noise(random_size()).save(file, exif=exif_of(1 + i % 8))
        upright = pillow_decoded(file).size
        for resample in list(range(6)) * 3:
            box = random_region(upright, dice)
            size = box[2:] if dice.random() < 0.05 else random_size()
            action = dice.choice(("resize", "exact"))
            jobs.append(Job(action, file, size, resample, box, random_region(size, dice)))
    require_same_pixels(jobs, scratch)
    return f"{len(jobs)} resizings equal Pillow's"


def photo_like(size: Size) -> Picture:
    """Smooth shapes with some grain, which compress about as a photo does."""
    shapes = noise((size[0] // 20, size[1] // 20)).resize(size, Image.Resampling.BICUBIC)
    return Image.blend(shapes, noise(size), 0.06)


def check_times(scratch: Path) -> str:
    """To 224x224, as for a ResNet: the shorter side to 256 with the bicubic filter, and then the centre."""
    runs = 5
    small, large = photo_like((500, 375)), photo_like((4000, 3000))
    cases: list[tuple[str, Picture, dict[str, Any]]] = [
        ("small.jpg", small, {}),
        ("large.jpg", large, {}),
        ("progressive.jpg", large, {"progressive": True}),
        ("large.png", large, {"compress_level": 1}),
        ("large.webp", large, {"method": 0}),
    ]
    lines = ["CPU milliseconds"]
    for name, picture, options in cases:
        picture.save(scratch / name, quality=90, **options)
        steps = ((341, 256), Image.Resampling.BICUBIC.value, (0, 0, *picture.size), (58, 16, 224, 224))
        jobs = [Job(action, scratch / name, *steps) for action in ("exact", "resize", "quick", "check")]
        require_same_pixels(jobs[:1], scratch)
        times = [
            f"{job.action} {1000 * seconds:.2f}"
            for job, seconds in zip(jobs, run_jobs(jobs, scratch, runs), strict=True)
        ]
        for i, work in enumerate(
            (partial(pillow_result, jobs[0]), partial(pillow_resized, picture, jobs[1]))
        ):
            seconds = min(timeit.repeat(work, timer=time.process_time, repeat=runs, number=1))
            times[i] += f" (Pillow {1000 * seconds:.2f})"
        lines.append(f"  {name:18}{', '.join(times)}")
    return "\n".join(lines)
