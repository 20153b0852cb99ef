"""Running every analysis, and saying which could not be run."""

from collections.abc import Mapping, Sequence

from hf_contrastive.evaluation.run import ResultsHeader
from hf_contrastive.studies import agreement, humans, models, wording
from hf_contrastive.studies.answer import answer, remarks
from hf_contrastive.studies.data import ANNOTATED, StudyData
from hf_contrastive.studies.explaining import StudiedModel
from hf_contrastive.studies.records import Analyses, StudyResults, annotated_in, has_estimate
from hf_contrastive.studies.sections import SECTIONS


def analyse(
    header: ResultsHeader,
    data: StudyData,
    studied: Sequence[StudiedModel],
    stop_words: Sequence[str] | None,
    genders: Mapping[str, str],
) -> StudyResults:
    as_in_paper = header["dataset"] in ANNOTATED
    explained = [method for model in studied for method in model.methods]
    needs = {key: section.needs for key, section in SECTIONS.items()}
    try:
        parts_of_speech = list(wording.parts_of_speech(data, explained))
    except wording.MissingTaggerError as error:
        parts_of_speech = []
        needs["parts_of_speech"] = str(error)
    pairings = [record for x in [*explained, *studied[0].external] for record in agreement.pairings(data, x)]
    analyses: Analyses = {
        "differences": [record for x in explained for record in agreement.differences(data, x)],
        "classification": [record for model in studied for record in models.classification(data, model)],
        "human_agreement": list(humans.agreement(data, stop_words, as_in_paper)),
        "annotators": list(humans.annotators(data)),
        "human_rationales": list(humans.sizes(data, as_in_paper)),
        "agreement": pairings,
        "sources": [record for x in explained for record in agreement.sources(data, x)],
        "contrast": [record for x in explained for record in models.contrast(x)],
        "gender": [record for x in explained for record in wording.gendered(data, x, genders)],
        "parts_of_speech": parts_of_speech,
        "methods": [record for model in studied for record in models.methods(model, pairings)],
    }
    empty_rationales = list(humans.empty_rationales(data))
    verdict = answer(analyses["differences"], studied, empty_rationales)
    left_out = [
        *data.left_out,
        *(sentence for sentence in empty_rationales if sentence not in verdict),
        *(f"“{section.title}” needs {needs[key]}." for key, section in SECTIONS.items() if not analyses[key]),
        *_without_estimates(analyses),
        *_missing_columns(data),
    ]
    return {
        **header,
        "answer": verdict,
        "remarks": remarks(studied),
        "left_out": left_out,
        **analyses,
        "confusions": [record for model in studied for record in models.confusions(data, model)],
    }


def _without_estimates(analyses: Analyses) -> list[str]:
    """A sentence on the sections whose every kappa is undefined, if there are any."""
    keys = [key for key in SECTIONS if analyses[key] and not has_estimate(analyses[key])]
    titles = ", ".join(f"“{SECTIONS[key].title}”" for key in keys)
    cause = "Kappa is undefined where none of the words that count is marked, or all are"
    return [f"{cause}, so there is nothing to show for {titles}."] if keys else []


def _missing_columns(data: StudyData) -> list[str]:
    rows = [row for rows in data.annotated.values() for row in rows]
    sentences = []
    if rows and not annotated_in(rows, "contrastive"):
        sentences.append(
            "Comparing with contrastive human rationales needs `contrastive_rationales` and `foil` columns."
        )
    if rows and not any("gaze" in row for row in rows):
        sentences.append("Comparing with gaze needs a `gaze` column, with a number for each word.")
    return sentences
