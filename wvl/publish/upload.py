"""Sending a staged folder to the Hub."""

import re
from pathlib import Path
from typing import Any, Literal

from huggingface_hub import HfApi, SpaceHardware, get_token

from wvl.errors import InputError, WvlError

ZERO_GPU = "zero-a10g"  # the only hardware that a free account may create a Space on
REPLACED = [f"{name}/*" for name in ("wvl", "analysis", "checkpoint", "examples", "results")]


def check_request(repository: str, hardware: str | None = None) -> None:
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository):
        raise InputError(f"{repository!r} is not of the form OWNER/NAME.")
    if hardware and hardware not in (known := [kind.value for kind in SpaceHardware]):
        raise InputError(f"There is no hardware {hardware!r}. There are: {', '.join(known)}.")


def upload(
    folder: Path,
    repository: str,
    kind: Literal["model", "space"],
    public: bool,
    hardware: str | None = None,
) -> str:
    """Returns the repository's address."""
    check_request(repository, hardware)
    if not get_token():
        raise WvlError("Sign in first with `hf auth login`, or set HF_TOKEN.")
    api, is_space = HfApi(), kind == "space"
    space: dict[str, Any] = {"space_sdk": "gradio", "space_hardware": hardware or ZERO_GPU}
    try:
        existed = api.repo_exists(repository, repo_type=kind)
        if not existed:
            api.create_repo(
                repository, repo_type=kind, private=not public, **space if is_space else {}
            )
        elif not (private := api.repo_info(repository, repo_type=kind).private) and not public:
            raise InputError(f"{repository} exists and is public. Add --public to upload to it.")
        api.upload_folder(
            repo_id=repository,
            repo_type=kind,
            folder_path=folder,
            delete_patterns=REPLACED if existed and is_space else None,
        )
        if existed and hardware:
            api.request_space_hardware(repository, SpaceHardware(hardware))
        if existed and private and public:
            api.update_repo_settings(repository, private=False, repo_type=kind)
    except WvlError:
        raise
    except Exception as error:  # the Hub's refusals, and its HTTP library's errors
        raise WvlError(f"The Hub did not take {repository}: {error}") from error
    return f"{api.endpoint}/{'spaces/' * is_space}{repository}"
