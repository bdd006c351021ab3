"""A clause taken apart, with the features of each part. Nothing is weighed here.

A feature is a model's logit, a difference of two, or something measured in boxes or pixels. None
is an embedding or a word, so a scorer cannot learn its training videos or sentences by heart.
"""

from collections.abc import Iterator

import numpy as np

from grounding.geometry import Floats, area
from grounding.language.meaning import Layout, Motion, layout_of
from grounding.language.values import UNSURE_RELATION, Relation
from grounding.stgrn.evidence.adapter import change_of
from grounding.stgrn.evidence.clauses import ClauseMatch
from grounding.stgrn.evidence.colours import colour_share, fills_its_zone
from grounding.stgrn.evidence.encoded import EncodedPhrase, EncodedSentence
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.phrases import Match, steadiness, track_mean
from grounding.stgrn.evidence.relations import Partner, pace
from grounding.stgrn.evidence.scorer import Features, Kind, Part
from grounding.stgrn.evidence.views import ViewLogits
from grounding.stgrn.graph.linking import Graph

# Added before a logarithm is taken: about the least that can be told from noise.
_AREA_NOISE, _SHARE_NOISE, _SPEED_NOISE, _CHANGE_NOISE = 1e-3, 0.05, 0.02, 1e-3


def main_parts(matcher: Matcher, sentence: EncodedSentence, match: ClauseMatch) -> list[Part]:
    """The target, its motion, and all that is said of it as one text. These need no pairs."""
    encoded, clause = match.encoded, match.encoded.clause
    if clause.is_anything:
        return []
    words = text_features(sentence, clause.text, encoded.view)
    if not match.is_read:
        seen = _thing_features(matcher, sentence, match.target, match.views)
        return [Part("unread", clause.text, {**seen, **words})]
    if encoded.target:
        target = thing_part(matcher, sentence, encoded.target)
    else:
        kind: Kind = "person" if clause.parse.asks == "who" else "answer"
        views = _anyone(matcher, sentence) if kind == "person" else match.views
        seen = _thing_features(matcher, sentence, match.target, views)
        target = Part(kind, clause.parse.queried_word, seen)
    motion = encoded.meaning.motion
    moves = [] if motion is Motion.ANY else [motion_part(matcher.graph, motion)]
    if encoded.is_bare_name:
        return [target, *moves]
    fit = _fit(matcher, match, target)
    if not encoded.is_composed:
        return [target, Part("description", clause.text, {**fit, **words}), *moves]
    # Looks do not come and go, so the other parts alone say when.
    pooled = {name: _pooled(matcher.graph, values) for name, values in fit.items()}
    return [target, Part("composition", clause.text, {**pooled, **words}), *moves]


def further_parts(
    matcher: Matcher, sentence: EncodedSentence, match: ClauseMatch
) -> Iterator[Part]:
    encoded, graph, whole = match.encoded, matcher.graph, match.views
    if not match.is_read:
        return
    # A thing may be seen only in use, so parts know how well the whole text fits, and what it adds
    # to its subject. One part of a long text is also likelier to be misread or out of sight.
    context: Features = {
        "added": (whole.frame - match.subject.frame)[:, :1],
        "whole": graph.tracks.best(whole.frame),
        "words": np.log(len(encoded.clause.text.split())),
    }
    if encoded.target:
        yield from colour_parts(matcher, encoded.target)
        for worn in encoded.target.wears:
            views = matcher.views(worn.view)
            features = {
                "region": track_mean(graph, views.region),
                "frame": _pooled(graph, views.frame),
                "sentence": track_mean(graph, match.subject.region),
                "detector": track_mean(graph, match.target.description),
                "area": _log_area(graph),
            }
            yield Part("worn", worn.text, {**features, **context})
    relations = encoded.clause.parse.relations
    for relation, phrase, partner in zip(relations, encoded.partners, match.partners, strict=True):
        seen = _of_likeliest(partner, thing_part(matcher, sentence, phrase).features)
        others = {"is_person": phrase.phrase.is_person, "is_listed": not relation.words}
        yield Part("partner", phrase.name.text, {**seen, **context, **others})
        for part in colour_parts(matcher, phrase):
            yield Part("colour", part.text, _of_likeliest(partner, part.features), part.is_denied)
        if relation.words and not match.is_place:
            yield _relation_part(graph, relation, partner, phrase.name.text)
    for place in encoded.places:
        yield Part("place", place.text, {"frame": matcher.views(place.view).frame, **context})


def thing_part(matcher: Matcher, sentence: EncodedSentence, encoded: EncodedPhrase) -> Part:
    """It knows nothing of the sentence, so a bare name finds all that a longer sentence does."""
    match = matcher.phrase(encoded)[0]
    kind: Kind = "person" if encoded.phrase.is_person else "thing"
    views = _anyone(matcher, sentence) if kind == "person" else matcher.views(encoded.name.view)
    words = text_features(sentence, encoded.name.text, encoded.name.view)
    features = {**_thing_features(matcher, sentence, match, views), **words}
    return Part(kind, "a person" if kind == "person" else encoded.name.text, features)


def colour_parts(matcher: Matcher, encoded: EncodedPhrase) -> Iterator[Part]:
    graph = matcher.graph
    for said in encoded.colours:
        coloured, plain = matcher.views(said.coloured.view), matcher.views(said.plain)
        share = track_mean(graph, colour_share(graph.regions, said.item, said.colours))
        features = {
            "share": np.log(share + _SHARE_NOISE),
            "region": track_mean(graph, coloured.region - plain.region),
            "frame": track_mean(graph, coloured.frame - plain.frame),
            "area": _log_area(graph),
            "fills_zone": fills_its_zone(said.item),
        }
        yield Part("colour", said.text, features, said.is_denied)


def text_features(sentence: EncodedSentence, text: str, view: Floats) -> Features:
    """A short or vague text has a lower logit than a detailed one, even where both are true."""
    return {"words": np.log(len(text.split())), "vagueness": float(view @ sentence.any_picture)}


def _thing_features(
    matcher: Matcher, sentence: EncodedSentence, match: Match, views: ViewLogits
) -> Features:
    graph = matcher.graph
    detector, region = track_mean(graph, match.noun), track_mean(graph, views.region)
    return {
        "detector": detector,
        "detector_now": match.noun - detector,
        "detector_lead": detector - detector.max(1, keepdims=True),
        "rival": track_mean(graph, match.rival),
        "piece": track_mean(graph, graph.part),
        "steadiness": steadiness(graph),
        "area": _log_area(graph),
        "frame": views.frame,
        "region": region,
        "region_lead": region - region.max(1, keepdims=True),
        "writing": matcher.views(sentence.writing).mean,
    }


def _fit(matcher: Matcher, match: ClauseMatch, target: Part) -> Features:
    """How well the whole text fits, alone and against the target's name, its subject and others."""
    graph, views, subject = matcher.graph, match.views, match.subject
    region = track_mean(graph, views.region)
    return {
        "frame": views.frame,
        "frame_peak": graph.tracks.best(views.frame),
        "region": region,
        "region_now": views.region - region,
        "region_lead": region - region.max(1, keepdims=True),
        "frame_over_name": views.frame - target.features["frame"],
        "region_over_name": region - target.features["region"],
        "frame_over_everyday": views.frame - matcher.everyday.frame,
        "region_over_everyday": region - track_mean(graph, matcher.everyday.region),
        "over_subject": views.mean - subject.mean,
        "detector": track_mean(graph, match.target.description),
        "contrast": track_mean(graph, match.target.contrast),
        "area": _log_area(graph),
        "is_person": target.kind == "person",
    }


def _relation_part(graph: Graph, relation: Relation, partner: Partner, name: str) -> Part:
    layout = layout_of(relation)
    fit = partner.fit(layout)
    peak = graph.tracks.best(fit)
    features: Features = {
        "fit_peak": peak,
        "fit_now": _smoothed(graph, fit) - peak,
        "detector": float(partner.identity.max()),
        "is_vague": layout is Layout.NEAR,
        "is_unsure": relation.words == UNSURE_RELATION,
    }
    words = "near" if features["is_unsure"] else " ".join(relation.words).replace("_", " ")
    text = f"{words} {name}" if relation.target_is_subject else f"{name}: {words}"
    return Part("relation", text, features)


def motion_part(graph: Graph, motion: Motion) -> Part:
    velocity = np.stack([_smoothed(graph, axis) for axis in np.moveaxis(pace(graph), -1, 0)], -1)
    sideways = {Motion.LEFTWARD: -velocity[..., 0], Motion.RIGHTWARD: velocity[..., 0]}
    speed = np.maximum(sideways.get(motion, np.linalg.norm(velocity, axis=-1)), 0)
    features = {
        "speed": np.log(speed + _SPEED_NOISE),
        "change": np.log(change_of(graph) + _CHANGE_NOISE),
        "is_sideways": motion in sideways,
    }
    return Part("stillness" if motion is Motion.STILL else "motion", motion.value, features)


def _anyone(matcher: Matcher, sentence: EncodedSentence) -> ViewLogits:
    return ViewLogits(*np.max([matcher.views(text) for text in sentence.anyone], 0))


def _of_likeliest(partner: Partner, features: Features) -> Features:
    return {
        name: partner.at_likeliest(values) if isinstance(values, np.ndarray) else values
        for name, values in features.items()
    }


def _pooled(graph: Graph, values: Floats | float) -> Floats:
    return track_mean(graph, np.broadcast_to(values, graph.part.shape))


def _smoothed(graph: Graph, values: Floats) -> Floats:
    """The mean of each sighting and those on either side of it."""
    return (values + values.ravel()[graph.tracks.before] + values.ravel()[graph.tracks.after]) / 3


def _log_area(graph: Graph) -> Floats:
    return np.log(area(graph.regions.boxes_xyxy) + _AREA_NOISE)
