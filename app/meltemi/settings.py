"""Settings, from `MELTEMI_*` environment variables."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MELTEMI_", env_ignore_empty=True)

    data_dir: Path = Field(default_factory=lambda: Path.home() / ".meltemi")
    database_url: SecretStr | None = None
    admin_key: SecretStr | None = None
    secret: SecretStr | None = None
    open_meteo_url: str = "https://api.open-meteo.com/v1/forecast"
    open_meteo_previous_runs_url: str = "https://previous-runs-api.open-meteo.com/v1/forecast"
    open_meteo_archive_url: str | None = None
    # Global, with wind at 100 m, 15 days ahead, and past runs since early 2024.
    open_meteo_model: str = Field("ecmwf_ifs025", pattern=r"^\w{1,60}$")
    open_meteo_key: SecretStr | None = None
    # Seconds after each call, which keeps one worker under the free limit of 5,000 calls an hour.
    open_meteo_pause: float = Field(0.75, ge=0)
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(str.upper)] = "INFO"
    requests_per_second: float = Field(2000, gt=0)
    fit_seconds: float = Field(1800, gt=0)
    fit_megabytes: int = Field(4096, gt=0)
    keep_superseded_days: int | None = Field(None, ge=1)

    def file(self, name: str) -> Path:
        """A path in the data folder, which is made if it is missing."""
        folder = self.data_dir.expanduser().absolute()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder / name

    def given_or_kept(self, given: SecretStr | None, name: str, first: str | None = None) -> str:
        """A secret from the environment, or else the one in the data folder, which at first is `first` or made up."""
        if given:
            return given.get_secret_value()
        path = self.file(name)
        if not path.exists():
            # A link appears whole or not at all, so two processes that start together agree.
            with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
                draft.write(first or secrets.token_hex(32))
                draft.flush()
                os.fsync(draft.fileno())
                os.link(draft.name, path)
        return path.read_text().strip()
