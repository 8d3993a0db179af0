"""Packages that transcribe, against transformers' own Whisper."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
import torch
import transformers

import burnish
from burnish._hub.log_mel import LogMel
from burnish._readers import read_samples
from burnish._samples.sound import as_sound, read_sound
from tests.support import QUICK, QUICK_FLAGS, REPOSITORY
from tests.support.speech_models import END, save_whisper, speak
from tests.support.torch_helpers import winner_of

RATE = 16000
SENTENCES = (REPOSITORY / "examples" / "sentences.txt").read_text().splitlines()


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    """About 40 seconds."""
    sound = read_sound(
        speak(" ".join(SENTENCES[:12]), tmp_path_factory.mktemp("a") / "a.wav"), RATE
    )
    assert len(sound) > 32 * RATE
    return sound


@pytest.fixture(scope="module")
def tiny(tmp_path_factory, spoken):
    """The model, its feature extractor, and its lossless package's folder."""
    folder = tmp_path_factory.mktemp("speech")
    model, extractor = save_whisper(folder / "model")
    soundfile.write(folder / "a.flac", spoken[: 8 * RATE], RATE)
    package = burnish.optimize(folder / "model", folder / "a.flac", **QUICK)
    return model, extractor, package.save(folder / "tiny.burnish")


@pytest.mark.parametrize(("bands", "length"), [(80, 50_003), (128, 479_950), (80, 500_077)])
def test_the_features_are_those_of_transformers(spoken, bands, length):
    expected = features_of(transformers.WhisperFeatureExtractor(bands), spoken[:length])
    ours = LogMel({}, (bands, 3000))(spoken[:length])
    np.testing.assert_allclose(ours, expected[0], atol=2e-4)


@pytest.mark.parametrize(
    ("suffix", "rate", "channels"), [("wav", 44100, 2), ("flac", 22050, 1), ("mp3", 48000, 2)]
)
def test_any_format_rate_and_channels_give_one_sound(tmp_path, suffix, rate, channels):
    def tone(rate):
        return 0.4 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)

    frames = tone(rate)[:, None] * ([1.5, 0.5] if channels == 2 else [1])
    soundfile.write(tmp_path / f"a.{suffix}", frames, rate)
    whole = (frames.T * 2**15).astype(np.int16)
    for sound in (read_sound(tmp_path / f"a.{suffix}", RATE), as_sound(whole, rate, RATE)):
        np.testing.assert_allclose(sound[999:-999], tone(RATE)[999:-999], atol=0.02)


def features_of(extractor, sound):
    is_long = len(sound) > extractor.n_samples
    whole = {"truncation": False, "padding": "longest"} if is_long else {}
    return extractor(sound, sampling_rate=RATE, return_tensors="pt", **whole).input_features


def words_of(tokens):
    return " ".join(f"w{token}" for token in tokens.tolist() if token < END)


@pytest.mark.parametrize(
    "settings",
    [{}, {"language": "de"}, {"language": "French", "task": "translate"}, {"num_beams": 3}],
    ids=["detected", "given", "translated", "beams"],
)
def test_a_window_gives_the_text_of_transformers(tiny, spoken, settings):
    model, extractor, folder = tiny
    package = burnish.load(folder)
    texts = set()
    for sound in np.split(spoken[: 9 * RATE], 6):
        expected = words_of(model.generate(features_of(extractor, sound), **settings)[0])
        assert package.transcribe(sound, **settings) == expected
        texts.add(expected)
    assert len(texts) > 3


@pytest.mark.parametrize(("seconds", "beams"), [(1.3, 1), (21.7, 1), (6.1, 2)])
def test_timestamps_cut_a_long_recording_as_in_transformers(tiny, spoken, seconds, beams):
    model, extractor, folder = tiny
    sound = spoken[-int(seconds * RATE) :]
    features = features_of(extractor, sound)
    theirs = model.generate(features, return_timestamps=True, return_segments=True, num_beams=beams)
    ours = burnish.load(folder).transcribe(sound, timestamps=True, num_beams=beams)
    assert ours["segments"] == [
        {key: round(float(own[key]), 2) for key in ("start", "end")}
        | {"text": words_of(own["tokens"])}
        for own in theirs["segments"][0]
    ]
    assert len(ours["segments"]) > seconds / 2
    assert ours["text"] == words_of(theirs["sequences"][0])
    detected = model.detect_language(features, num_segment_frames=200).item()
    assert model.generation_config.lang_to_id[f"<|{ours['language']}|>"] == detected


def test_the_command_transcribes_without_pytorch(tiny, spoken, tmp_path):
    *_, folder = tiny
    soundfile.write(tmp_path / "a.mp3", soxr.resample(spoken[: 5 * RATE], RATE, 44100), 44100)
    program = (
        "import sys; sys.modules['torch'] = sys.modules['transformers'] = None\n"
        "from burnish.__main__ import main; main()"
    )
    command = [sys.executable, "-c", program, "run", folder, "--data", tmp_path / "a.mp3"]
    done = subprocess.run(
        [*command, "--language", "fr"], capture_output=True, text=True, check=False
    )
    expected = burnish.load(folder).transcribe(tmp_path / "a.mp3", language="fr")
    assert expected and done.stdout == expected + "\n", done.stderr
    assert json.loads((folder / "manifest.json").read_text())["requires"] == [
        "generation",
        "speech",
    ]


def test_the_command_takes_a_folder(tiny, spoken, cli):
    *_, folder = tiny
    (cli.folder / "in").mkdir()
    for name, sound in zip("ab", np.split(spoken[: 2 * RATE], 2), strict=True):
        soundfile.write(cli.folder / "in" / f"{name}.wav", sound, RATE)
    cli("run", folder, "--data", "in", "-o", "out.jsonl").expect(0)
    records = [json.loads(line) for line in (cli.folder / "out.jsonl").read_text().splitlines()]
    assert [record["file"] for record in records] == ["in/a.wav", "in/b.wav"]
    assert records[1]["text"] == burnish.load(folder).transcribe(cli.folder / "in" / "b.wav")
    timed = cli("run", folder, "--data", "in", "--timestamps").expect(0).out
    assert re.match(r"in/a\.wav: \[0\.\d\d - \d\.\d\d\] w", timed)
    cli.refuses("run", folder, "--prompt", "w3", cause="transcribes speech", next_step="--data")


def test_what_cannot_be_transcribed_is_refused(tiny, tmp_path):
    package, silence = burnish.load(tiny[2]), np.zeros(RATE, np.float32)
    (tmp_path / "a.wav").write_text("no sound")
    for recording, options, message in [
        (silence, {"language": "xx"}, "no language 'xx'.\nChoose from de, en, fr"),
        (silence, {"task": "sing"}, "no task 'sing'"),
        (silence, {"logprob_threshold": -1}, "does not have the setting 'logprob_threshold'"),
        (silence, {"sampling_rate": 16}, "in hertz"),
        (silence[:0], {}, "is empty"),
        (silence + np.nan, {}, "not finite"),
        (np.zeros((80, 3000)), {}, r"float64\[80, 3000\]"),
        (tmp_path / "a.wav", {}, "cannot be read as sound"),
        (tmp_path / "b.wav", {}, "No such file"),
    ]:
        with pytest.raises(burnish.Error, match=message):
            package.transcribe(recording, **options)
    with pytest.raises(burnish.InputError, match="transcribes speech, and takes no prompt"):
        package.generate("w3")
    with pytest.raises(burnish.InputError, match=r"no floats \[16,200\] named 'input_features'"):
        burnish.verify(package, np.zeros((2, 16, 100), np.float32))
    with pytest.raises(burnish.InputError, match="does not transcribe"):
        burnish.load(REPOSITORY / "tests" / "packages" / "format-1-generation").transcribe(silence)


def test_recordings_become_windows_with_their_transcripts(tiny, spoken, tmp_path):
    _, extractor, folder = tiny
    for name, seconds in (("long", 4.5), ("short", 1), ("untold", 1)):
        soundfile.write(tmp_path / f"{name}.wav", spoken[: int(seconds * RATE)], RATE, "FLOAT")
    (tmp_path / "long.txt").write_text("w1")
    (tmp_path / "short.txt").write_text("w4  w9\nw2\n")
    side_files = {file.name: file for file in (folder.parent / "model").iterdir()}
    inputs = [("input_features", "f32", (None, 16, 200)), ("transcript", "i64", (None, None))]
    with pytest.warns(burnish.BurnishWarning, match="over 2 s, so their transcripts are not used"):
        samples = read_samples(tmp_path, side_files, inputs, [], "")
    transcripts = [samples.get(n)["transcript"].tolist() for n in range(len(samples))]
    assert transcripts == [[-1], [-1], [4, 9, 2], [-1]]
    second = features_of(extractor, spoken[2 * RATE : 4 * RATE])[0]
    np.testing.assert_allclose(samples.get(1)["input_features"], second, atol=2e-4)


def test_the_other_commands_take_it(tiny, tmp_path):
    *_, folder = tiny
    assert burnish.verify(folder, folder.parent / "a.flac")
    phases = burnish.cost(folder).to_dict()["phases"]
    assert [phase["name"] for phase in phases] == ["encoder", "prompt", "step"]
    assert phases[0]["shapes"] == {"input_features": [1, 16, 200]}
    for to, suffix in (("onnx", "onnx"), ("openvino", "xml")):
        names = {file.name for file in burnish.export(folder, tmp_path / to, to=to).files}
        assert {f"model.{suffix}", f"encoder.{suffix}", "preprocessor_config.json"} <= names


def surprises(logits_after, model, features, tokens):
    """Of the answer that opens with the language that the source detects."""
    settings = model.generation_config
    opening = [model.detect_language(features, num_segment_frames=200).item()]
    opening += [settings.task_to_id["transcribe"], settings.no_timestamps_token_id]
    answer = torch.tensor([[END + 1, *opening, *tokens, END]])
    return [
        -logits_after(features, answer[:, :n]).double().log_softmax(-1)[answer[0, n]].item()
        for n in range(1, answer.shape[1])
    ]


def test_the_drop_is_the_rise_of_the_perplexity_of_your_transcripts(tiny, spoken, tmp_path):
    model, extractor, folder = tiny
    sounds = np.split(spoken[: 32 * RATE], 40)
    transcripts = np.random.default_rng(0).integers(0, END, (40, 6)).tolist()
    for number, (sound, tokens) in enumerate(zip(sounds, transcripts, strict=True)):
        soundfile.write(tmp_path / f"{number:02}.wav", sound, RATE, "FLOAT")
        (tmp_path / f"{number:02}.txt").write_text(words_of(np.array(tokens)))
    package = burnish.optimize(folder, tmp_path, max_drop=0.5, goal="size", **QUICK)
    winner = winner_of(package)
    assert not winner["lossless"]

    def ours(features, tokens):
        arrays = {"input_features": features, "decoder_input_ids": tokens}
        return torch.from_numpy(package.run(arrays)["logits"][0])

    def theirs(features, tokens):
        return model(features, decoder_input_ids=tokens).logits[0, -1].detach()

    held_out = package.report["samples"]["held_out"]
    before, after = (
        np.mean(
            [
                surprises(f, model, features_of(extractor, sounds[n]), transcripts[n])
                for n in held_out
            ]
        )
        for f in (theirs, ours)
    )
    assert winner["drop"]["value"] == pytest.approx(max(np.expm1(after - before), 0), abs=2e-3)
    assert winner["drop"]["high"] > np.expm1(after - before)

    lossless = burnish.load(folder)
    pairs = [
        [own.transcribe(sounds[n]).split() for own in (lossless, package)] for n in held_out[:24]
    ]
    (note,) = (note for note in package.report["notes"] if "transcripts differ" in note)
    edits, words = map(int, re.search(r"in (\d+) of (\d+) words", note).groups())
    assert words == sum(len(first) for first, _ in pairs)
    changed = [pair for pair in pairs if pair[0] and pair[0] != pair[1]]
    assert 0 < len(changed) <= edits <= sum(max(map(len, pair)) for pair in changed)
    assert "of 144 words" in note


@pytest.mark.hub
def test_whisper_transcribes_as_transformers_does(spoken, cli):
    name = "openai/whisper-tiny"
    german = speak(
        "Guten Morgen, wie geht es dir heute? Das Wetter ist schön.", cli.folder / "de.wav", "de"
    )
    cli("optimize", f"hf:{name}", "--data", german, *QUICK_FLAGS[:2]).expect(0)
    package = burnish.load(cli.folder / "whisper-tiny.burnish")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    processor = transformers.WhisperProcessor.from_pretrained(name)
    for sound in (read_sound(german, RATE), spoken):
        features = features_of(processor.feature_extractor, sound)
        tokens = model.generate(features, return_timestamps=sound is spoken)[0]
        assert (
            package.transcribe(sound) == processor.decode(tokens, skip_special_tokens=True).strip()
        )
    assert package.transcribe(german, timestamps=True)["language"] == "de"
