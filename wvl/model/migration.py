"""Opening a format 1 checkpoint as today's model. Its weights keep their names and meaning."""

from typing import Any

# What format 1 left to the code, or could leave out. These values must never change.
_IMPLIED = {
    "video_backbone": "",
    "video_width": 0,
    "caption_language": "English",
    "ngram_buckets": 0,
    "ngram_lengths": (2, 5),
    "window_pieces": 62,
    "window_overlap": 14,
    "max_windows": 3,
    "max_discount": 2.0,
    "max_words": 256,
    "pool_range": 2.0,
    "head_scale": 0.25,
    "neutral_discount": 0.7,
    "no_words_logits": (-6.0, -6.0, 0.0),
    "image_grid": 7,
    "frame_grid": 4,
    "word_size": 0.3,
    "patch_size": 0.3,
    "within_modality": False,
    "lessons": (),
    "pointer_width": 256,
    "meanings": (),
    "meaning_sharpness": 40.0,
    "patch_sharpness": 4.0,
    "untaught_score": -4.0,
    "learned_range": 0.5,
    "needs_pixels": False,
    "joint_layer": False,
}
# The commits of these backbones when format 1 was released.
_REVISIONS = {
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2": (
        "4328cf26390c98c5e3c738b4460a05b95f4911f5"
    ),
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "HuggingFaceTB/SmolVLM-256M-Instruct": "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}


def migrate_config(stored: dict[str, Any]) -> dict[str, Any]:
    """A format 1 config in format 2. Its texts are then cleaned by today's rules."""
    revisions = {name: commit for name, commit in _REVISIONS.items() if name in stored.values()}
    kept = {key: value for key, value in stored.items() if key != "cleaning_version"}
    return _IMPLIED | kept | {"revisions": revisions, "format_version": 2}
