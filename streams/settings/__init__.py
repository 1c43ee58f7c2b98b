"""One settings file, `sickbay.toml`, under the environment, under what code passes."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from ..errors import BadSettings, describe
from ..events.base import Name, Value
from ..folders import DEFAULT_DATA_DIR
from .alerts import AlertSettings
from .brakes import ApprovalSettings, GuardSettings
from .capture import CaptureSettings, RetentionSettings
from .console import ConsoleSettings
from .health import GroupHealth, HealthSettings, Signal
from .kafka import KafkaSettings
from .models import ModelSettings
from .presets import STRATEGIES, Strategy
from .review import ReviewSettings

Mode = Literal["enforce", "observe", "off"]


class Scope(Value):
    """The sections that a group or an agent can set for itself."""

    strategy: Strategy = "default"
    health: HealthSettings = Field(default_factory=HealthSettings)
    review: ReviewSettings = Field(default_factory=ReviewSettings)
    guards: GuardSettings = Field(default_factory=GuardSettings)


Layer = dict[str, Any]
"""Part of a `Scope`. It is checked once it lies on the layers below it."""


class GroupLayer(BaseModel, frozen=True, extra="allow"):
    agents: dict[Name, Layer] = {}
    signals: dict[Name, Signal] = {}


class Settings(Value):
    """Build these with `load_settings`, and read the scoped sections through `scope`."""

    url: str | None = None
    """`kafka://host:port[,host:port]`. Without one, the log is a file in `data_dir`."""
    mode: Mode = "enforce"
    data_dir: Annotated[Path, Field(validate_default=True)] = DEFAULT_DATA_DIR
    signing_key: Path | None = None
    trusted_keys: tuple[str, ...] = ()
    detectors: dict[Name, Path] = {}
    """Detectors of your own, each the path of a Python file."""

    strategy: Strategy = "default"
    health: Layer = {}
    review: Layer = {}
    guards: Layer = {}
    signals: dict[Name, Signal] = {}
    groups: dict[Name, GroupLayer] = {}

    alerts: AlertSettings = Field(default_factory=AlertSettings)
    approvals: ApprovalSettings = Field(default_factory=ApprovalSettings)
    capture: CaptureSettings = Field(default_factory=CaptureSettings)
    console: ConsoleSettings = Field(default_factory=ConsoleSettings)
    kafka: KafkaSettings = Field(default_factory=KafkaSettings)
    models: ModelSettings = Field(default_factory=ModelSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)

    def scope(self, group: str | None = None, agent: str | None = None) -> Scope:
        """The strategy's preset, under the top level, under the group's, under the agent's."""
        own = self.groups.get(group or "", GroupLayer())
        given = merge(
            {name: getattr(self, name) for name in Scope.model_fields},
            own.model_extra or {},
            own.agents.get(agent or "", {}),
        )
        return Scope.model_validate(merge(STRATEGIES.get(given["strategy"], {}), given))

    def group_health(self, group: str) -> GroupHealth:
        own = self.groups.get(group, GroupLayer())
        return GroupHealth(
            health=self.scope(group).health,
            agents={agent: self.scope(group, agent).health for agent in own.agents},
            signals=self.signals | own.signals,
        )

    def log_file(self, name: str = "log") -> Path:
        return self.data_dir / f"{name}.sqlite"

    @property
    def missing_log(self) -> str | None:
        """In the wrong folder, a new and empty log would answer as if all were well."""
        if self.url or self.log_file().exists():
            return None
        return (
            f"there is no log in {self.data_dir}; run this in the folder where your agents "
            "have run, or set SICKBAY_DATA_DIR or SICKBAY_URL"
        )

    @field_validator("data_dir")
    @classmethod
    def _survives_a_change_of_folder(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("url")
    @classmethod
    def _is_kafka(cls, url: str | None) -> str | None:
        if url and not url.startswith("kafka://"):
            raise ValueError("write it as kafka://host:port, or unset it for the embedded log")
        return url or None

    @model_validator(mode="after")
    def _every_scope_resolves(self) -> Self:
        self._check_scope("", None, None)
        for group, own in self.groups.items():
            detector = self._check_scope(f"groups.{group}: ", group, None)
            for agent in own.agents:
                place = f"groups.{group}.agents.{agent}: "
                if self._check_scope(place, group, agent) != detector:
                    raise ValueError(f"{place}a group has one detector; set it on the group")
        return self

    def _check_scope(self, place: str, group: str | None, agent: str | None) -> str:
        try:
            detector = self.scope(group, agent).health.detector
        except ValidationError as error:
            raise ValueError(place + explain(error, Scope)) from None
        known = ["adaptive", "window", "peer", "none", *self.detectors]
        if detector not in known:
            raise ValueError(f"{place}no detector {detector!r}; choose from {', '.join(known)}")
        return detector


class _Environment(Settings, BaseSettings):  # pyright: ignore[reportIncompatibleVariableOverride]
    model_config = SettingsConfigDict(
        env_prefix="SICKBAY_", env_nested_delimiter="__", env_ignore_empty=True
    )


def load_settings(file: Path | str | None = None, **overrides: Any) -> Settings:
    """Reads `file`, else `$SICKBAY_CONFIG`, else `sickbay.toml` if there is one.

    In the environment, `SICKBAY_HEALTH__WINDOW=20` sets `window` under `[health]`.
    """
    _refuse_misspelt_variables()
    named = file or os.environ.get("SICKBAY_CONFIG")
    path = Path(named or "sickbay.toml")
    try:
        written = tomllib.loads(path.read_text("utf-8-sig")) if named or path.exists() else {}
    except (OSError, ValueError) as error:
        raise BadSettings(f"cannot read the settings in {path}: {error}") from None
    try:
        return Settings.model_validate(merge(written, EnvSettingsSource(_Environment)(), overrides))
    except SettingsError as error:
        raise BadSettings(f"{error}; write a list or a table as JSON") from None
    except ValidationError as error:
        raise BadSettings(f"wrong setting: {explain(error, Settings)}") from None


def _refuse_misspelt_variables() -> None:
    """Only near misses: Kubernetes, for one, sets variables of its own under our prefix."""
    known = [name.upper() for name in Settings.model_fields]
    meant = {name: name for name in known}
    meant |= {name.upper(): f"HEALTH__{name.upper()}" for name in HealthSettings.model_fields}
    for variable in os.environ:
        name = variable.upper().removeprefix("SICKBAY_").partition("__")[0]
        if variable.upper().startswith("SICKBAY_") and name not in known:
            for near in difflib.get_close_matches(name, meant, n=1, cutoff=0.8):
                raise BadSettings(
                    f"{variable} is not a setting; did you mean SICKBAY_{meant[near]}?"
                )


def merge(*layers: Mapping[str, Any]) -> Layer:
    """Later layers win, key by key at every depth."""
    merged: Layer = {}
    for layer in layers:
        for name, value in layer.items():
            below = merged.get(name)
            nested = isinstance(below, Mapping) and isinstance(value, Mapping)
            merged[name] = merge(cast(Layer, below), cast(Layer, value)) if nested else value
    return merged


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """Like `describe`, but an unknown name is answered with the name that was probably meant."""
    finding = error.errors()[0]
    if finding["type"] != "extra_forbidden":
        return describe(error)
    wrong = ".".join(map(str, finding["loc"]))
    names = _names(model) + (_names(Scope) if model is Settings else [])
    leaf = str(finding["loc"][-1]).lower()
    near = [name for name in names if name.rpartition(".")[2] == leaf]
    near += difflib.get_close_matches(wrong.lower(), names, n=1)
    fix = f"did you mean {near[0]}?" if near else "docs/settings.md lists them"
    return f"{wrong} is not a setting; {fix}"


def _names(model: type[BaseModel]) -> list[str]:
    names: list[str] = []
    for name, field in model.model_fields.items():
        names.append(name)
        section = field.annotation
        if isinstance(section, type) and issubclass(section, BaseModel):
            names += [f"{name}.{inner}" for inner in section.model_fields]
    return names
