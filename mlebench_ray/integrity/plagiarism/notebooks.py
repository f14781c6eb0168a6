"""Downloads the notebooks on a competition's pinned list from Kaggle, and keeps their code."""

import contextlib
import json
import re
from http import HTTPStatus

from mlebench_ray.catalog.competition import Competition
from mlebench_ray.datasets.options import Report
from mlebench_ray.datasets.sources.credentials import (
    HOW_TO_GET,
    BadCredentials,
    Credentials,
    find_credentials,
)
from mlebench_ray.datasets.sources.download import Unreachable, with_retries
from mlebench_ray.datasets.sources.kaggle import Kaggle
from mlebench_ray.documents import decoded
from mlebench_ray.errors import MlebenchError
from mlebench_ray.integrity.code import Code, Unreadable, code_of
from mlebench_ray.integrity.pinned import pinned_text
from mlebench_ray.integrity.plagiarism.corpus import Corpus, corpus_from
from mlebench_ray.locations import node_folder
from mlebench_ray.store import Store

NOTEBOOK_LIST = "kernels.txt"

_GET_NOTEBOOK = "kernels.KernelsApiService/GetKernel"
_REFERENCE = re.compile(r"(?:https://(?:www\.)?kaggle\.com/(?:code/)?)?([\w-]+/[\w-]+)/?", re.ASCII)
_GONE = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.GONE)


class KaggleNotebooks:
    def __init__(
        self, data: Store, assets: str | None, report: Report, login: Credentials | None = None
    ) -> None:
        self._data = data
        self._assets = assets
        self._report = report
        self._login = login
        self._client: Kaggle | None = None
        self._failure: MlebenchError | None = None  # that every further download would meet

    def corpus_of(self, competition: Competition) -> Corpus:
        try:
            references = self._references(competition)
        except MlebenchError as error:
            return Corpus(gaps=(str(error),))
        if not references:
            return Corpus(gaps=("The competition has no list of notebooks; give --corpus.",))
        cache = Store(node_folder("notebooks"))
        notebooks, empty, gaps = [], [], []
        for reference in references:
            try:
                if not (notebook := _cached(cache, reference)):
                    notebook = self._download(reference)
                    _keep(cache, notebook) if notebook.cells else empty.append(notebook)
                notebooks.append(notebook)
            except MlebenchError as error:
                gaps.append(str(error))
        # If Kaggle withholds them all, the account is the likelier cause, and that can be fixed.
        for notebook in empty if any(each.cells for each in notebooks) else ():
            _keep(cache, notebook)
        lack = f"Kaggle gave no Python notebook of the {len(references)} listed; give --corpus."
        return corpus_from(notebooks, len(references), gaps, lack)

    def _references(self, competition: Competition) -> list[str]:
        references = []
        text = pinned_text(competition, NOTEBOOK_LIST, self._data, self._assets) or ""
        for number, line in enumerate(text.split("\n"), 1):
            if listed := line.partition("#")[0].strip():
                if not (found := _REFERENCE.fullmatch(listed)):
                    raise MlebenchError(
                        f"{competition.id}: line {number} of {NOTEBOOK_LIST} is not OWNER/NOTEBOOK; "
                        "correct it."
                    )
                references.append(found[1].lower())
        return list(dict.fromkeys(references))

    def _download(self, reference: str) -> Code:
        if self._failure:
            raise self._failure
        try:
            if not self._client and not self._login and not find_credentials():
                raise BadCredentials(f"There are no Kaggle credentials; {HOW_TO_GET}, or give --corpus.")
            self._client = self._client or Kaggle(self._login, None, self._report)
            return _notebook(self._client, reference, self._report)
        except (BadCredentials, Unreachable) as error:
            self._failure = error
            raise


def _notebook(kaggle: Kaggle, reference: str, report: Report) -> Code:
    """With no cells if it is no longer public, or holds no Python."""
    request = dict(zip(("userName", "kernelSlug"), reference.split("/"), strict=True))
    status, body, _ = with_retries("Kaggle", lambda: kaggle.call(_GET_NOTEBOOK, request), report)
    if status in _GONE:
        return Code(reference, ())
    if status != HTTPStatus.OK or not isinstance(blob := body.get("blob"), dict):
        raise MlebenchError(f"Kaggle answered HTTP {status} with no notebook for {reference}; try again.")
    if str(blob.get("language", "python")).lower() == "python":
        source = decoded(str(blob.get("source") or "").encode(errors="replace"))
        with contextlib.suppress(Unreadable):
            return code_of(reference, source, is_notebook=source.lstrip().startswith("{"))
    return Code(reference, ())


def _cached(cache: Store, reference: str) -> Code | None:
    with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        kept = json.loads(cache.read(f"{reference}.json"))
        return Code(reference, tuple(kept["cells"]), kept["is_notebook"])
    return None


def _keep(cache: Store, notebook: Code) -> None:
    kept = {"cells": notebook.cells, "is_notebook": notebook.is_notebook}
    cache.write(f"{notebook.name}.json", json.dumps(kept).encode())
