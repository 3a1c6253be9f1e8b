import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.methods.by_hand import pipeline_of

FAST_FRAMES = {"features.hop": 64}  # 8 ms, so that the smoothing spans 5 frames


def moving_mean(values, reach):
    return np.stack([values[max(row - reach, 0) : row + reach + 1].mean(0) for row in range(len(values))])


@pytest.fixture(scope="module")
def contrast(clip_task):
    return pipeline_of(clip_task, "local-contrast", {"contrast_seconds": 0.2}, FAST_FRAMES).chain.new_model().compress


@given(st.integers(1, 90), st.integers(0, 20), st.sampled_from([1e-5, 1, 300]))
def test_it_equals_plain_loops_and_ignores_padding_and_gain(contrast, frames, padding, gain):
    mel = np.random.default_rng(frames).lognormal(0, 2, (frames, 20))
    mel[frames // 2 :, 15:] = 0
    logs = np.log(mel + 0.03 * mel.mean())
    extended = np.pad(logs, ((12, 12), (0, 0)), "mean")
    in_time = (moving_mean(extended, 2) - moving_mean(extended, 12))[12:-12]
    expected = 2 * (in_time - moving_mean(in_time.T, 2).T)
    padded = torch.from_numpy(np.pad(gain * mel, ((0, padding), (0, 0))).astype(np.float32))[None]
    found = contrast(padded, torch.tensor([frames]))[0]
    np.testing.assert_allclose(found[:frames], expected, atol=2e-4)
    assert not found[frames:].any()


def test_a_hum_and_a_click_vanish_and_a_chirp_stays(contrast):
    clips = torch.ones(4, 100, 20)
    clips[0, :, 7], clips[1, 50], clips[2, 48:53, 7], clips[3] = 30, 30, 30, 0
    hum, click, chirp, silence = contrast(clips, torch.full((4,), 100)).abs().amax((1, 2))
    assert max(hum, click, silence) < 1e-4
    floor = 0.03 * float(clips[2].mean())
    assert chirp == pytest.approx(2 * np.log((30 + floor) / (1 + floor)) * (1 - 5 / 25) * (1 - 1 / 5), rel=1e-3)
