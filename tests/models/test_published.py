"""The head `pretrained` of a model that is not fine-tuned, against the model's own library."""

import numpy as np
import pytest
import timm
import torch
import transformers
from builders import DEFAULTS, texts, unsettled
from timm.data import ImageNetInfo
from timm.models import save_for_hf
from torch.testing import assert_close

from svib.data.examples import Examples
from svib.models.backbones.base import raw_inputs
from svib.models.backbones.config import BackboneConfig
from svib.models.backbones.loading import open_pretrained
from svib.models.backbones.published import _matched, published_head
from svib.models.bank import Bank
from svib.models.classifier import Classifier

pytestmark = pytest.mark.slow
BERT = DEFAULTS["reviews"].backbone
SYNSETS = ImageNetInfo().label_names()
WORDS = ["a film", "dull", "so fine, so moving", "no"]


def pretrained(inputs, folder, classes, train, **keys):
    backbone = open_pretrained(inputs, BackboneConfig(model=str(folder), **keys))
    head, notes = published_head(backbone, classes, train)
    return head and Classifier(backbone, Bank.stack([head])), notes


def saved_image_model(folder, name, **arguments):
    torch.manual_seed(0)
    model = unsettled(timm.create_model(name, **arguments))
    save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
    size = model.pretrained_cfg["input_size"]
    pixels = np.random.default_rng(0).integers(0, 256, (2, *size), np.uint8)
    return model, Examples(np.arange(2), np.arange(2), pixels)


# With a BatchNorm before the last layer, two heads that are averaged, a convolution, and pooling.
@pytest.mark.parametrize(
    "name", ["efficientvit_m0", "shvit_s1", "levit_128s", "dla46_c", "gcvit_xxtiny"]
)
def test_an_image_models_classifier_is_all_that_follows_its_features(tmp_path, name):
    model, train = saved_image_model(tmp_path, name)
    classifier, notes = pretrained("image", tmp_path, SYNSETS, train)
    mean, std = (torch.tensor(model.pretrained_cfg[k]).view(3, 1, 1) for k in ("mean", "std"))
    theirs = model((raw_inputs(train) - mean) / std)
    assert (classifier(raw_inputs(train)) - theirs).norm() < 1e-4 * theirs.norm()
    assert notes == []


def test_a_classifier_that_reads_more_than_the_features_is_left_out(tmp_path):
    _, train = saved_image_model(tmp_path, "deit_tiny_distilled_patch16_224", depth=1)
    classifier, notes = pretrained("image", tmp_path, SYNSETS, train)
    assert classifier is None
    assert notes[0].startswith("There is no `pretrained`")


def test_imagenets_classes_are_found_in_any_order(tmp_path):
    _, train = saved_image_model(tmp_path, "test_resnet")
    lemmas = [names.split(",")[0] for names in ImageNetInfo().label_descriptions()]
    usual, named, backwards = (
        pretrained("image", tmp_path, classes, train)[0](raw_inputs(train))
        for classes in (SYNSETS, lemmas, SYNSETS[::-1])
    )
    assert usual.equal(named)
    assert_close(backwards, usual.flip(1))


def saved_text_model(folder, **labels):
    torch.manual_seed(0)
    shape = {"dim": 32, "n_layers": 1, "n_heads": 2, "hidden_dim": 32, "initializer_range": 1.0}
    config = transformers.DistilBertConfig(**shape, **labels)
    model = transformers.DistilBertForSequenceClassification(config).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(BERT.model, revision=BERT.revision)
    model.save_pretrained(folder), tokenizer.save_pretrained(folder)
    return lambda values: model(**tokenizer(values, padding=True, return_tensors="pt")).logits


def test_a_text_classifier_is_taken_by_its_labels_names(tmp_path):
    stock = saved_text_model(tmp_path, id2label={0: "POSITIVE", 1: "NEGATIVE"})
    train = texts(WORDS, [0, 1, 0, 1])
    classifier, notes = pretrained("text", tmp_path, ["negative", "positive"], train)
    assert_close(classifier(WORDS), stock(WORDS).flip(1), atol=1e-3, rtol=1e-4)
    assert notes == []
    assert pretrained("text", tmp_path, ["ham", "spam"], train) == (None, [])


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1], [1, 0, 2]])
def test_unnamed_labels_are_matched_on_training_examples(tmp_path, reviews, order):
    stock, values = (
        saved_text_model(tmp_path, num_labels=3),
        [t[:20] for t in reviews["train"].values[:900]],
    )
    theirs = stock(values)[:, order]
    train = texts(values, theirs.argmax(1).tolist())
    assert np.bincount(train.labels, minlength=3).min() >= 8
    classifier, notes = pretrained("text", tmp_path, ["a", "b", "c"], train)
    assert_close(classifier(values[:9]), theirs[:9], atol=1e-3, rtol=1e-4)
    assert ["matched on training examples" in note for note in notes] == [True] * (order[0] > 0)


def test_chance_moves_no_label_and_is_named():
    random, classes = np.random.default_rng(0), list("abcde")
    labels = np.arange(100) % 5
    order, (note,) = _matched(random.integers(5, size=100), labels, classes)
    assert order == [0, 1, 2, 3, 4]
    assert "no better than guessing" in note


def test_a_model_without_a_classifier_for_the_labels_has_none(inception):
    assert open_pretrained("text", BERT).published(["negative", "positive"]) is None
    assert inception.published(list("0123456789")) is None
