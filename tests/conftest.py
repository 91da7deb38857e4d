import pytest
from builders import DEFAULTS, Pixels, trained_heads

from svib.backbones.stored import open_pretrained
from svib.classifier import Panel
from svib.config.backbone import FinetuneConfig
from svib.data.sources import SOURCES
from svib.data.splits import distinct, split
from svib.finetune import finetune
from svib.heads.stored import linear_head


def default_splits(task):
    config = DEFAULTS[task].data
    return split(distinct(SOURCES[config.source].read()), config, "data")


@pytest.fixture(scope="session")
def digits():
    return default_splits("digits")


@pytest.fixture(scope="session")
def reviews():
    return default_splits("reviews")


@pytest.fixture(scope="session")
def inception():
    return open_pretrained("image", DEFAULTS["digits"].backbone).freeze()


@pytest.fixture(scope="session")
def inception_heads(inception, digits):
    return trained_heads(inception, digits["train"][:300], 10)


@pytest.fixture(scope="session")
def pixel_panel(digits):
    backbone = Pixels(784)
    return Panel(backbone, trained_heads(backbone, digits["train"][:500], 10))


@pytest.fixture(scope="session")
def tuned_bert(reviews):
    """BERT-tiny after a short fine-tuning, and four heads that include its own."""
    config = DEFAULTS["reviews"].backbone.model_copy(update={"max_tokens": 96})
    backbone = open_pretrained("text", config)
    own = finetune(backbone, reviews["train"][:2400], 2, FinetuneConfig(lr=1e-3))
    heads = trained_heads(backbone.freeze(), reviews["train"][:600], 2, epochs=8)
    return backbone, {"pretrained": linear_head(own), **heads}


@pytest.fixture(scope="session")
def text_panel(tuned_bert):
    return Panel(*tuned_bert)
