"""Finding a dataset's files: in `data_dir`, under `HF_CONTRASTIVE_DATA`, or upstream."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile
from zlib import error as ZlibError

import datasets
import huggingface_hub

from hf_contrastive.errors import InputError

DATA_VARIABLE = "HF_CONTRASTIVE_DATA"
GITHUB = "https://raw.githubusercontent.com"
TIMEOUT = 10  # seconds of silence; the libraries' own downloaders retry for minutes when there is no network


def on_hub(repository: str, path: str) -> str:
    return f"{huggingface_hub.constants.ENDPOINT}/datasets/{repository}/resolve/main/{path}"


def on_github(repository: str, commit: str, path: str) -> str:
    return f"{GITHUB}/{repository}/{commit}/{path}"


def local_folder(dataset: str, data_dir: str | os.PathLike[str] | None) -> Path | None:
    root = os.environ.get(DATA_VARIABLE)
    folder = Path(data_dir) if data_dir else Path(root, dataset) if root else None
    return folder and folder.expanduser().absolute()


def fingerprint(folder: Path | None, patterns: Iterable[str]) -> list[tuple[str, int, int]]:
    """Changes whenever a local file does."""
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern)) if folder else []
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]


class DatasetFiles:
    """One dataset's files. With `data_dir`, nothing is downloaded."""

    def __init__(self, dataset: str, data_dir: str | None, downloads: str, refresh: bool) -> None:
        self.dataset, self.data_dir, self.downloads, self.refresh = dataset, data_dir, Path(downloads), refresh
        self.folder = local_folder(dataset, data_dir)

    def has(self, name: str) -> bool:
        return self.folder is not None and (self.folder / name).is_file()

    @contextmanager
    def reading(self, name: str, url: str) -> Iterator[Path]:
        """The file's path. If parsing fails within the block, the error says which file is damaged."""
        local = self.has(name)
        if self.data_dir and not local:
            raise FileNotFoundError(f"data_dir has no {name}. {self._cure(name, url)}")
        path = self.folder / name if self.folder and local else self._download(name, url)
        try:
            yield path
        except (BadZipFile, ZlibError, EOFError, ValueError, LookupError, TypeError) as error:
            if not local:
                path.unlink()  # so that the next try downloads it again
            raise InputError(
                f"{path if local else url} is damaged, or not in the upstream format ({type(error).__name__}: "
                f"{error!s:.200}). {self._cure(name, url)}"
            ) from error

    def _download(self, name: str, url: str) -> Path:
        path = self.downloads / f"{self.dataset}-{hashlib.sha256(url.encode()).hexdigest()[:16]}-{Path(name).name}"
        if path.is_file() and not self.refresh:
            return path
        self.downloads.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.downloads) as scratch:
            try:
                _fetch(url, Path(scratch, "part"))
            except Exception as error:  # which HTTP library the Hub's session comes from depends on its version
                reason = str(error).partition("\n")[0] or type(error).__name__
                raise FileNotFoundError(
                    f"{self.dataset} needs {name}, which is not on disk and could not be downloaded ({reason}). "
                    f"{self._cure(name, url)}"
                ) from error
            return Path(scratch, "part").replace(path)

    def _cure(self, name: str, url: str) -> str:
        if self.folder:
            return f"Get it from {url} and save it as {self.folder / name}."
        return (
            f"Get it from {url} and save it as FOLDER/{self.dataset}/{name}. Then set {DATA_VARIABLE}=FOLDER, "
            f'or pass data_dir="FOLDER/{self.dataset}".'
        )


def _fetch(url: str, path: Path) -> None:
    if datasets.config.HF_HUB_OFFLINE:
        raise ConnectionError("offline mode is on")
    with huggingface_hub.get_session().stream("GET", url, follow_redirects=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        with path.open("wb") as file:
            file.writelines(response.iter_bytes())
