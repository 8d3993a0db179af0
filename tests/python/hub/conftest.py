import pytest

import burnish
from tests.support import QUICK


@pytest.fixture(scope="session", params=["causal", "encoder_decoder"])
def pair(request, tmp_path_factory):
    """A model that generates text, and its lossless package as loaded from disk."""
    from tests.support import text_models

    model = getattr(text_models, request.param)()
    folder = tmp_path_factory.mktemp("text")
    text_models.word_tokenizer(model).save_pretrained(folder / "tokenizer")
    options = burnish.DataOptions(tokenizer=folder / "tokenizer")
    package = burnish.optimize(model, text_models.prompts(12), data_options=options, **QUICK)
    saved = package.save(folder / "text.burnish")
    return model, burnish.load(saved), saved
