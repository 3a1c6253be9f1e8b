"""Random changes to a batch that leave its labels true."""

import math

import torch
from torch import Tensor
from torch.nn import functional

import bench

ROOM_SECONDS = 0.75


class Prominence(bench.Part):
    """Scales a clip's normalised features, as if its sounds stood nearer to their background or further from it."""

    def __init__(self, reach: float):
        super().__init__()
        self.reach = reach

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        return x * uniform(x, -self.reach, self.reach).exp_()


def in_rooms(power: Tensor, share: float, frame_seconds: float) -> Tensor:
    """Adds a tail that falls 60 dB in 0.2 to 1.5 s, with -10 to 6 dB of the direct sound's energy; the sum is kept."""
    taps = max(round(ROOM_SECONDS / frame_seconds), 2)
    delays = torch.arange(1, taps, device=power.device) * frame_seconds
    tail = (math.log(1e-6) * delays / uniform(power, 0.2, 1.5)).softmax(2)
    tail *= 10 ** (uniform(power, -10, 6) / 10) * (uniform(power, 0, 1) < share)
    response = functional.pad(tail, (1, 0), value=1.0) / (1 + tail.sum(2, keepdim=True))
    earlier = functional.pad(power, (0, 0, taps - 1, 0))
    return functional.conv2d(earlier[None], response.flip(2)[..., None], groups=len(power))[0].clamp_min_(0)


def through_devices(mel: Tensor, decibels: float, shift: float) -> Tensor:
    """Each clip moves by up to `shift` bands, and gets a smooth response and a gain."""
    clips, _, mels = mel.shape
    bands = torch.arange(mels, device=mel.device)
    origins = (bands + uniform(mel, -shift, shift)).clamp(0, mels - 1)
    knots = mel.new_empty(clips, 1, 7).uniform_(-decibels, decibels) + 0.75 * uniform(mel, -decibels, decibels)
    response = 10 ** (functional.interpolate(knots, mels, mode="linear", align_corners=True) / 20)
    return mel @ ((1 - (bands[:, None] - origins).abs()).relu() * response)


def uniform(like: Tensor, low: float, high: float) -> Tensor:
    """One draw for each clip."""
    return like.new_empty(len(like), 1, 1).uniform_(low, high)
