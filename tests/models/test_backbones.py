import pickle
import random

import pytest
import timm
import torch
from builders import DEFAULTS
from torch.nn import functional as F
from torch.testing import assert_close
from transformers import (
    AutoModel,
    AutoTokenizer,
    DistilBertConfig,
    DistilBertModel,
)

from svib.core.errors import UserError
from svib.models.backbones.base import check_fit, raw_inputs
from svib.models.backbones.config import BackboneConfig, FinetuneConfig
from svib.models.backbones.image import ImageBackbone, resize
from svib.models.backbones.loading import open_pretrained, pinned
from svib.models.backbones.stored import (
    WEIGHTS,
    load_backbone,
    weights_bytes,
    write_settings,
)
from svib.models.backbones.text import TextBackbone
from svib.training.finetuning.loop import finetune

pytestmark = pytest.mark.slow
BERT = DEFAULTS["reviews"].backbone
ODD_TEXTS = [
    "",
    " ",
    "one",
    "naïve CAFÉ\tdon't\n[UNK], x[SEP]y",
    "😀 日本語 \u0301a \x00",
    "z" * 300,
]


@pytest.fixture(scope="module")
def bert():
    return open_pretrained("text", BERT).freeze()


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(BERT.model, revision=BERT.revision)


@pytest.fixture(scope="module")
def distilbert(tokenizer):
    torch.manual_seed(0)
    model = DistilBertModel(DistilBertConfig(dim=32, n_layers=1, n_heads=2, hidden_dim=64))
    return TextBackbone(model, tokenizer, 64).freeze()


def test_text_features_are_berts_pooler_output(bert, tokenizer, reviews):
    batch = [*reviews["test"].values[:20], *ODD_TEXTS]
    model = AutoModel.from_pretrained(BERT.model, revision=BERT.revision).eval()
    inputs = tokenizer(batch, padding=True, truncation=True, max_length=128, return_tensors="pt")
    assert_close(bert(batch), model(**inputs).pooler_output, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["bert", "distilbert"])
def test_a_texts_features_do_not_depend_on_its_batch(request, name, reviews):
    backbone = request.getfixturevalue(name)
    batch = [text[: 9 * i] for i, text in enumerate(reviews["test"].values[:80])] + ODD_TEXTS
    random.Random(0).shuffle(batch)
    alone = torch.cat([backbone([text]) for text in batch])
    assert_close(backbone(batch), alone, atol=1e-5, rtol=0)


def test_tokens_by_word_are_the_tokenizers_own(bert, tokenizer, reviews):
    draw = random.Random(0)
    alphabet = [*"abZ1  .,'#-\t\n\u00a0\u0301\u200bÉİΣß日😀", "[UNK]", "[unk]", "ing"]
    noise = ["".join(draw.choices(alphabet, k=draw.randrange(200))) for _ in range(300)]
    batch = [*reviews["test"].values[:300], *ODD_TEXTS, *noise]
    expected = tokenizer(batch, truncation=True, max_length=128)["input_ids"]
    assert [list(tokens) for tokens in bert.tokenize(batch)] == expected


def test_a_text_backbone_can_be_sent_to_another_process(bert):
    assert_close(pickle.loads(pickle.dumps(bert))(["a film"]), bert(["a film"]))


def test_one_string_is_not_read_as_a_list_of_letters(bert):
    with pytest.raises(TypeError, match="list of strings"):
        bert("a film")


def test_image_features_are_those_of_the_stock_model(inception, digits):
    config = DEFAULTS["digits"].backbone
    stock = timm.create_model(f"hf-hub:{config.model}@{config.revision}", pretrained=True).eval()
    pixels = raw_inputs(digits["test"][:4])
    inputs = 2 * F.interpolate(pixels, 75, mode="bilinear").expand(-1, 3, -1, -1) - 1
    expected = stock.forward_head(stock.forward_features(inputs), pre_logits=True)
    assert_close(inception(pixels), expected, atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize("shape", [(28, 28), (20, 31), (50, 50)])
def test_resize_is_bilinear(shape):
    pixels = torch.rand(2, 3, *shape, generator=torch.Generator().manual_seed(0))
    assert_close(resize(pixels, 50), F.interpolate(pixels, 50, mode="bilinear"))


def test_fine_tuning_is_seeded_and_survives_storage(reviews, tmp_path):
    def tune(seed):
        config = BERT.model_copy(update={"finetune": FinetuneConfig(seed=seed, lr=1e-3)})
        backbone = open_pretrained("text", config)
        finetune(backbone, reviews["train"][:64], 2, config.finetune)
        write_settings(tmp_path, "text", config)
        (tmp_path / WEIGHTS).write_bytes(weights_bytes(backbone))
        return backbone(["a film"])

    other, first, again = tune(1), tune(0), tune(0)
    assert first.equal(again)
    assert not first.allclose(other)
    assert_close(load_backbone(tmp_path, torch.device("cpu"))(["a film"]), first)


def test_fine_tuning_images_moves_weights_but_not_batch_statistics(digits):
    backbone = ImageBackbone(timm.create_model("test_resnet"), 32)
    before = {key: value.clone() for key, value in backbone.state_dict().items()}
    finetune(backbone, digits["train"][:64], 10, FinetuneConfig(lr=1e-3))
    moved = {key for key, value in backbone.state_dict().items() if not value.equal(before[key])}
    assert "model.conv1.0.weight" in moved
    assert not any("running" in key for key in moved)


@pytest.mark.parametrize("inputs", ["image", "text"])
def test_a_folder_that_is_no_model_gets_one_line(tmp_path, inputs):
    with pytest.raises(UserError, match=r"^cannot load [^\n]+or a folder with one[^\n]+$"):
        open_pretrained(inputs, BackboneConfig(model=str(tmp_path)))


def test_more_tokens_than_the_model_reads_are_refused():
    with pytest.raises(UserError, match="at most 512"):
        open_pretrained("text", BERT.model_copy(update={"max_tokens": 600}))


def test_a_size_too_small_for_the_model_is_refused(inception, digits, monkeypatch):
    monkeypatch.setattr(inception, "size", 40)
    with pytest.raises(UserError, match="backbone: the model cannot read"):
        check_fit(inception, digits["test"], "backbone")


@pytest.mark.parametrize("task", ["digits", "reviews"])
def test_a_model_without_a_revision_is_pinned_to_a_commit(task):
    config = DEFAULTS[task].backbone
    inputs, pooling = {"digits": ("image", "auto"), "reviews": ("text", "first")}[task]
    expected = config.model_copy(update={"pooling": pooling})
    assert pinned(inputs, config.model_copy(update={"revision": None})) == expected


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("allowed", [False, True])
def test_a_bin_file_runs_no_code(tmp_path, allowed):
    DistilBertConfig(dim=32, n_layers=1, n_heads=2).save_pretrained(tmp_path)
    torch.save({"weight": Payload(tmp_path / "ran")}, tmp_path / "pytorch_model.bin")
    with pytest.raises(UserError, match="cannot load"):
        open_pretrained("text", BackboneConfig(model=str(tmp_path), allow_bin=allowed))
    assert not (tmp_path / "ran").exists()
