"""What an attempt leaves, and where among its artifacts."""

from typing import Literal

from pydantic import AwareDatetime, BaseModel

SUBMISSION_KEY = "submission/submission.csv"
LOG_KEY = "logs/agent.log"

Status = Literal["completed", "agent_error", "timeout", "out_of_memory", "cancelled"]


class Outcome(BaseModel):
    status: Status
    exit_code: int | None  # 128 + n for signal n; None if it was cancelled before it began
    started_at: AwareDatetime
    finished_at: AwareDatetime
    agent_seconds: float
    submission_saved: bool = False
    submission_problem: str | None = None  # why a file that was there was not taken
    gpu_model: str | None = None
    validations: int = 0
    peak_memory_bytes: int = 0
    notes: list[str] = []


class Snapshot(BaseModel):
    index: int  # from 0
    elapsed_s: float
    key: str
