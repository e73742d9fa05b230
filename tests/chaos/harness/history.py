"""All that was seen of a run, as plain data for the checker."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Size:
    memory_mib: int = 0
    vcores: int = 0

    def __add__(self, other: "Size") -> "Size":
        return Size(self.memory_mib + other.memory_mib, self.vcores + other.vcores)

    def fits(self, room: "Size") -> bool:
        return self.memory_mib <= room.memory_mib and self.vcores <= room.vcores


@dataclass(frozen=True)
class Node:
    subcluster: str
    size: Size


@dataclass
class Job:
    name: str
    tasks: int
    size: Size
    queue: str = "default"
    # Set once the submission is acknowledged. Without that, the job may or may not have been taken.
    application: str | None = None


@dataclass(frozen=True)
class Record:
    """A line that a task wrote. `event` is `start`, `end`, or `signalled` if it was told to stop."""

    event: str
    job: str
    task: int
    container: str
    node: str


@dataclass(frozen=True)
class Report:
    """What a Router says of an application when the run is over."""

    application: str
    name: str
    home: str
    final_status: str
    attempt: int
    diagnostics: str = ""


@dataclass(frozen=True)
class Launch:
    """A container for which a node made a log folder."""

    application: str
    container: str
    node: str


@dataclass(frozen=True)
class Digest:
    subcluster: str
    member: str
    index: int
    sha256: str


@dataclass
class History:
    nodes: dict[str, Node] = field(default_factory=dict)
    # Over the whole federation.
    queue_limits: dict[str, Size] = field(default_factory=dict)
    # The subcluster of each ResourceManager that is a member at the end.
    members: dict[str, str] = field(default_factory=dict)
    jobs: list[Job] = field(default_factory=list)
    # In the order in which they were written.
    records: list[Record] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    # In the order in which they were taken.
    digests: list[Digest] = field(default_factory=list)
    # Acknowledged applications that a Router said did not exist.
    denials: list[str] = field(default_factory=list)
    leftovers: list[str] = field(default_factory=list)
    stalls: list[str] = field(default_factory=list)
    exits: dict[str, list[int]] = field(default_factory=dict)
    logs: dict[str, str] = field(default_factory=dict)
