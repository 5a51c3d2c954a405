"""A data set on the Hugging Face Hub, or a folder laid out as one, gathered into one post table.

The files are downloaded first, and `datasets` reads Parquet, Arrow and WebDataset from the disk.
CSV, JSON and folders of media are read as a user's own are: `datasets` would turn the id 007 into
7 and the post "NA" into none, and it labels zipped pictures by the folder that the zip lies in.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from huggingface_hub import DatasetCard, snapshot_download
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

from wvl.errors import InputError
from wvl.files import atomic_write, fingerprint
from wvl.paths import home
from wvl.tables.cells import MEDIA_SUFFIXES, Unreadable, cell_text, filled, modality_of
from wvl.tables.folders import split_named_in, visible_files
from wvl.tables.grid import MAYBE_TABLE_SUFFIXES, TABLE_SUFFIXES, format_of, open_grid, reading
from wvl.tables.media_files import MAX_NAME
from wvl.tables.options import TableOptions

_ID = re.compile(r"(?:hf://datasets/)?([\w.-]+/[\w.-]+)(?:/(.+))?")
_PACKED = (".parquet", ".arrow", ".tar")  # which `datasets` reads
_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")  # of an image folder
_NOT_DATA = ("dataset_info", "dataset_dict", "state.json", "license", "readme", "requirements")
_NO_SPLIT = "unnamed"
BATCH = 64
Config = dict[str, Any]  # as in a data set's card
Splits = dict[str, list[Path]]


def locate(name: str, options: TableOptions) -> Path:
    """A file or folder, or else the data set `OWNER/NAME`, or its part `OWNER/NAME/PART`.

    A part is a configuration's name, or the start of some files' paths.
    """
    path = Path(name).expanduser()
    if path.is_dir():
        files = [file for file in visible_files(path) if file.name in _METADATA]
        return _gather(path.resolve().name, path, _by_split(path, files), None, options)
    if path.exists():
        return path
    found = _ID.fullmatch(name)
    is_file_name = format_of(path) in (*TABLE_SUFFIXES, *MAYBE_TABLE_SUFFIXES)
    if not found or Path(path.parts[0]).exists() or (is_file_name and not found[2]):
        raise InputError(f"There is no file or folder at {name}.")
    return _from_hub(found[1], found[2] or "", options)


def _from_hub(repository: str, part: str, options: TableOptions) -> Path:
    card = _download(repository, ["README.md"]) / "README.md"
    config = _choose_config(repository, part, card)
    if config is None:
        root = _download(repository, [f"{part}*"])
        splits = _by_split(root, _data_files(root, part))
    else:
        root, splits = _download_config(repository, config)
    if splits:
        return _gather(repository.replace("/", "--"), root, splits, config, options)
    if not (root / part).is_dir():
        raise InputError(f"{repository} has no configuration, table or folder named {part}.")
    return root / part


def _download(repository: str, patterns: list[str]) -> Path:
    try:
        return Path(snapshot_download(repository, repo_type="dataset", allow_patterns=patterns))
    except GatedRepoError as error:
        raise InputError(
            f"{repository} is a gated data set. Ask for access on its page on the Hub, and sign "
            "in with `hf auth login`."
        ) from error
    except RepositoryNotFoundError as error:
        raise InputError(
            f"{repository} is neither a file, a folder nor a Hub data set. If it is a private "
            "one, sign in with `hf auth login`."
        ) from error
    except Exception as error:  # the client lets several HTTP libraries' errors through
        raise InputError(
            f"{repository} is not a file or folder here, and could not be downloaded as a Hub "
            "data set. Check the connection and try again."
        ) from error


def _choose_config(repository: str, part: str, card: Path) -> Config | None:
    listed = DatasetCard.load(card, ignore_metadata_errors=True) if card.exists() else None
    declared = (listed.data.get("configs") if listed else None) or []
    configs: dict[str, Config] = {config["config_name"]: config for config in declared}
    if part or not configs:
        return configs.get(part)
    defaults = [c for name, c in configs.items() if name == "default" or c.get("default")]
    if not defaults and len(configs) > 1:
        raise InputError(
            f"{repository} has several configurations: {', '.join(configs)}. Name one, as in "
            f"{repository}/{next(iter(configs))}."
        )
    return [*defaults, *configs.values()][0]


def _download_config(repository: str, config: Config) -> tuple[Path, Splits]:
    from datasets.data_files import sanitize_patterns

    folder = f"{config['data_dir'].strip('/')}/" if config.get("data_dir") else ""
    if "data_files" not in config:
        root = _download(repository, [f"{folder}*"])
        return root, _by_split(root, _data_files(root, folder))
    patterns = {
        str(split): [folder + pattern for pattern in own]
        for split, own in sanitize_patterns(config["data_files"]).items()
    }
    wanted = [pattern.replace("**/", "*") for own in patterns.values() for pattern in own]
    root = _download(repository, [*wanted, *(f"*{suffix}" for suffix in MEDIA_SUFFIXES)])
    files, splits = _data_files(root, "", with_media=True), {}
    for split, own in patterns.items():
        recursive = (re.sub(r"\*\*(?!/)", "**/*", pattern) for pattern in own)
        matched = {path for pattern in recursive for path in root.glob(pattern)}
        splits[split] = [file for file in files if file in matched]
    return root, splits


def _data_files(root: Path, part: str, with_media: bool = False) -> list[Path]:
    """The tables under a part, or else the files that may be or hold some."""
    files = [
        file
        for file in visible_files(root)
        if file.relative_to(root).as_posix().startswith(part)
        and not file.name.lower().startswith(_NOT_DATA)
    ]
    if with_media:
        return files
    tables = [file for file in files if format_of(file) in TABLE_SUFFIXES]
    return tables or [file for file in files if format_of(file) in (".json", ".zip", *_PACKED)]


def _by_split(root: Path, files: list[Path]) -> Splits:
    splits: Splits = {}
    for file in files:
        split = split_named_in(file.relative_to(root).as_posix()) or _NO_SPLIT
        splits.setdefault(split, []).append(file)
    return splits


def _is_packed(file: Path) -> bool:
    """An image folder's metadata.parquet only names the files beside it."""
    return format_of(file) in _PACKED and file.name not in _METADATA


def _is_plain_table(file: Path) -> bool:
    return format_of(file) in (*TABLE_SUFFIXES, *MAYBE_TABLE_SUFFIXES) and not _is_packed(file)


def _gather(
    title: str, root: Path, splits: Splits, config: Config | None, options: TableOptions
) -> Path:
    """One table with a `split` column, kept until the files change; with no files, the folder."""
    files = [file for own in splits.values() for file in own]
    if not files:
        return root
    if len(files) == 1 and _is_plain_table(files[0]):
        return files[0]
    stamps = [(file.absolute(), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    folder = home() / "hub" / fingerprint([config, options.encoding, *stamps])
    table = folder / f"{title}.jsonl"
    if table.exists():
        return table
    with atomic_write(table) as part, part.open("w", encoding="utf-8") as out:
        for split, row in _rows(title, root, splits, config, options, folder):
            named = {} if split == _NO_SPLIT else {"split": split}
            out.write(json.dumps(named | row) + "\n")
    return table


def _rows(
    title: str,
    root: Path,
    splits: Splits,
    config: Config | None,
    options: TableOptions,
    embedded: Path,
) -> Iterator[tuple[str, dict[str, str]]]:
    packed = {}
    for split, files in splits.items():
        sources = [file for file in files if _is_plain_table(file)]
        if not sources:
            zips = [file for file in files if format_of(file) == ".zip"]
            sources = [source for file in zips for source in _unzipped(file, options, embedded)]
        for source in sources:
            yield from ((split, row) for row in _plain_rows(source, options, embedded))
        if others := [file for file in files if _is_packed(file) or not sources]:
            packed[split] = list(map(str, others))
    if packed:
        yield from _packed_rows(title, root, packed, config, embedded)


def _unzipped(file: Path, options: TableOptions, into: Path) -> list[Path]:
    """Its tables, or else its folder of media."""
    folder = into / fingerprint([file])
    with reading(file.name, options), ZipFile(file) as archive:
        archive.extractall(folder)
    return [one for one in _data_files(folder, "") if _is_plain_table(one)] or [folder]


def _plain_rows(source: Path, options: TableOptions, embedded: Path) -> Iterator[dict[str, str]]:
    """Media paths become absolute, since the rows move away from their file."""
    folder = source if source.is_dir() else source.parent
    with reading(source.name, options):
        sheet = open_grid(source, options, embedded).sheets[0]
        names = sheet.header.names
        for row in sheet.rows():
            if isinstance(row, Unreadable) or filled(row[len(names) :]):
                raise InputError(
                    f"{source.name} has a row that cannot be read. Give that file alone as the "
                    "table, and its other rows are scored."
                )
            cells = zip(names, row, strict=False)
            if filled(row):
                yield {key: cell if key == "id" else _absolute(cell, folder) for key, cell in cells}


def _absolute(cell: str, folder: Path) -> str:
    path = folder.absolute() / cell
    is_file = modality_of(cell) and len(cell) < MAX_NAME and path.is_file()
    return str(path) if is_file else cell


def _packed_rows(
    title: str, root: Path, files: dict[str, list[str]], config: Config | None, embedded: Path
) -> Iterator[tuple[str, dict[str, str]]]:
    """Class numbers become their names, and media in the cells become files in `embedded`."""
    import datasets

    name = config["config_name"] if config else None
    with TemporaryDirectory(dir=embedded, ignore_cleanup_errors=True) as cache:
        try:
            parts = datasets.load_dataset(
                str(root), name, data_files=files, cache_dir=cache, verification_mode="no_checks"
            )
        except Exception as error:  # each of its readers has errors of its own
            cause = str(error.__cause__ or error).partition("\n")[0]
            raise InputError(f"{title} could not be read as a data set: {cause}") from error
        for split, part in parts.items():
            classes = {
                column: dict(enumerate(feature.names))
                for column, feature in part.features.items()
                if isinstance(feature, datasets.ClassLabel)
            }
            for batch in part.with_format("arrow").iter(BATCH):
                for row in batch.to_pylist():
                    for column, names in classes.items():
                        row[column] = names.get(row[column])  # -1 stands for no label
                    yield str(split), {key: cell_text(row[key], embedded) for key in row}
