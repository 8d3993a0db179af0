"""A tiny seeded model of transformers for each task, and texts that are hard to prepare."""

import json
import string

import numpy as np
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

_STORY = "the train from Paris reaches Lyon at noon Anna met Bob in Rome and saw old ships"
WORDS = _STORY.split()
HARD_TEXTS = [
    "Anna met Bob in Rome.",
    "",
    "  the train,\tfrom Paris-Lyon  ",
    "Москва 東京 مرحبا Anna naïve",
    "ships \U0001f6a2\U0001f469\u200d\U0001f467 at noon",
    "unheard-of Romeships " * 200,
]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
LETTERS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ETAONIS'"]
_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
_PIECES = [*_SPECIAL, *WORDS, *string.ascii_letters, *(f"##{own}" for own in string.ascii_letters)]


def sentences(count, seed=0, lengths=(6, 14)):
    generator = np.random.default_rng(seed)
    return [" ".join(generator.choice(WORDS, generator.integers(*lengths))) for _ in range(count)]


def save_tokenizer(folder):
    pieces = Tokenizer(
        models.WordPiece({own: n for n, own in enumerate(_PIECES)}, unk_token="[UNK]")
    )
    pieces.normalizer = normalizers.BertNormalizer(lowercase=False)
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
    pieces.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces,
        pad_token="[PAD]",
        unk_token="[UNK]",
        model_max_length=48,
        model_input_names=["input_ids", "token_type_ids", "attention_mask"],
    )
    tokenizer.save_pretrained(folder)
    return tokenizer


def _saved(kind, config, folder, labels):
    if labels:
        config.id2label = dict(enumerate(labels))
        config.label2id = {name: number for number, name in enumerate(labels)}
    torch.manual_seed(0)
    (model := kind(config).eval()).save_pretrained(folder)
    return model


def save_bert(folder, kind, labels=(), **settings):
    """The model and its tokenizer."""
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=len(_PIECES), num_hidden_layers=1, initializer_range=0.3, **sizes, **settings
    )
    return _saved(kind, config, folder, labels), save_tokenizer(folder)


def _resnet(**settings):
    return transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic", **settings
    )


def save_resnet(folder, labels):
    processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32})
    processor.save_pretrained(folder)
    return _saved(transformers.ResNetForImageClassification, _resnet(), folder, labels), processor


def save_detr(folder, labels):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    config = transformers.DetrConfig(
        backbone_config=_resnet(out_features=["stage2"]),
        d_model=16,
        num_queries=12,
        init_std=0.7,
        **{f"{part}_{name}": n for part in ("encoder", "decoder") for name, n in sizes.items()},
    )
    processor = transformers.DetrImageProcessorPil(size={"shortest_edge": 40, "longest_edge": 64})
    processor.save_pretrained(folder)
    return _saved(transformers.DetrForObjectDetection, config, folder, labels), processor


def save_segformer(folder, labels):
    config = transformers.SegformerConfig(
        num_encoder_blocks=1,
        depths=[1],
        sr_ratios=[2],
        hidden_sizes=[8],
        patch_sizes=[7],
        strides=[4],
        num_attention_heads=[1],
        mlp_ratios=[2],
        decoder_hidden_size=8,
        initializer_range=0.5,
    )
    processor = transformers.SegformerImageProcessorPil(size={"height": 32, "width": 32})
    processor.save_pretrained(folder)
    return _saved(transformers.SegformerForSemanticSegmentation, config, folder, labels), processor


def save_wav2vec2(folder):
    config = transformers.Wav2Vec2Config(
        vocab_size=len(LETTERS),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=[8, 8],
        conv_stride=[20, 16],
        conv_kernel=[20, 20],
        num_conv_pos_embeddings=4,
        num_conv_pos_embedding_groups=2,
        initializer_range=0.5,
    )
    model = _saved(transformers.Wav2Vec2ForCTC, config, folder, ())
    (folder / "vocab.json").write_text(json.dumps({own: n for n, own in enumerate(LETTERS)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json")
    extractor = transformers.Wav2Vec2FeatureExtractor()
    for own in (tokenizer, extractor):
        own.save_pretrained(folder)
    return model, tokenizer, extractor


def picture(seed, size=(50, 70)):
    """Smooth, so that it is the same to a model after resizing."""
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), np.uint8)
    return Image.fromarray(coarse).resize(size[::-1], Image.Resampling.BICUBIC)


def save_hard_pictures(folder):
    """A wide, a tall, a grey, a transparent and a rotated one."""
    exif = Image.Exif()
    exif[0x0112] = 6
    transparent = picture(3)
    transparent.putalpha(picture(4).convert("L"))
    picture(0, (30, 95)).save(folder / "wide.png")
    picture(1, (71, 53)).save(folder / "tall.jpg")
    picture(2).convert("L").save(folder / "grey.jpg")
    transparent.save(folder / "transparent.png")
    picture(5).save(folder / "rotated.jpg", exif=exif)
    return sorted(str(file) for file in folder.iterdir() if file.suffix in (".png", ".jpg"))
