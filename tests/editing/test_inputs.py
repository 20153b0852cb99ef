"""An edited input, and where a word stands in it."""

from hypothesis import given
from hypothesis import strategies as st

from hf_contrastive.editing.inputs import EditableInput
from hf_contrastive.options import Options
from hf_contrastive.text.examples import read_example
from hf_contrastive.text.words import split_words

PARTS = st.tuples(
    st.sampled_from(["a", "dull", "café", "42"]),
    st.sampled_from([" ", ", ", "  ", "\n", "-", ". "]),
    st.sampled_from([None, "", "x", "longer"]),
)


@given(st.lists(PARTS, min_size=1, max_size=8), st.sampled_from(["", " ", "("]))
def test_only_the_edited_words_change_and_each_is_found_again(parts, opening):
    text = opening + "".join(word + gap for word, gap, _ in parts)
    example = read_example({"text": text}, Options())
    words = [word for word in example.units if example.slice(word).isalnum()]
    edit = {word: new for word, (_, _, new) in zip(words, parts, strict=True) if new is not None}
    input_ = EditableInput({"text": text}, example, has_choices=False)
    edited = input_.edited(edit)["text"]
    expected = [edit.get(word, example.slice(word)) for word in example.units]
    assert [edited[start:end] for _, start, end in split_words([edited])] == list(filter(None, expected))
    assert edited.count("\n") == text.count("\n")
    for word in words:
        place = input_.place(word, edit)
        assert (place.text, edited[place.start : place.end]) == (edited, edit.get(word, example.slice(word)))
