"""Reading a URDF into a tree. Fixed and locked joints are merged, and meshes are not needed."""

import math
import xml.etree.ElementTree as xml
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rig._errors import suggest
from rig._file.tree import BASE, MOST_JOINTS, Link

LARGEST_URDF = 8 << 20  # bytes
_MOST_LINKS = 2000
_MOVING = ("revolute", "continuous", "prismatic")
_USED = {
    "robot": ("link", "joint"),
    "link": ("inertial",),
    "inertial": ("origin", "mass", "inertia"),
    "joint": ("origin", "parent", "child", "axis", "limit", "dynamics", "mimic"),
}
_PLACES = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
_ENTRIES = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")


class BadUrdf(Exception):
    """The message names the element and the remedy. Whoever knows the file adds its name."""


class FreeJoint(NamedTuple):
    """What the file says of a joint besides its geometry. None where it gives no limit."""

    name: str
    travel: tuple[float, float] | None
    speed: float | None
    effort: float | None
    damping: float
    friction: float


class Robot(NamedTuple):
    name: str | None
    links: tuple[Link, ...]
    joints: tuple[FreeJoint, ...]
    frames: dict[str, tuple[int, tuple[float, ...]]]  # each URDF link's origin, on one of ours
    tip: str  # the link that is furthest along the tree


def essentials(path: Path) -> str:
    """The file without its meshes and other tools' tags: small enough for every log to keep."""
    try:
        if path.stat().st_size > LARGEST_URDF:
            raise BadUrdf("is over 8 MiB. Is it a URDF? Keep meshes in files of their own.")
        root = _parse(path.read_bytes())
    except OSError as error:
        raise BadUrdf(f"{error.strerror}. Check the path.") from None

    def keep(element: xml.Element) -> None:
        element[:] = [child for child in element if child.tag in _USED.get(element.tag, ())]
        element.text = element.tail = None
        for child in element:
            keep(child)

    keep(root)
    return xml.tostring(root, encoding="unicode")


def _parse(content: str | bytes) -> xml.Element:
    expand = "Expand it first: xacro robot.urdf.xacro > robot.urdf."
    try:
        root = xml.fromstring(content)
    except (xml.ParseError, LookupError, ValueError) as error:
        if "unbound prefix" in str(error) and "<xacro:" in str(content):
            raise BadUrdf(f"has <xacro:...> elements ({error}). {expand}") from None
        raise BadUrdf(f"is not valid XML: {error}. Fix it, or export it again.") from None
    if root.tag != "robot":
        raise BadUrdf(f"begins with <{root.tag}>, and a URDF with <robot>. Give a URDF.")
    for element in root.iter():
        if "xacro" in element.tag:
            raise BadUrdf(f"has <xacro:{element.tag.rpartition('}')[2]}>. {expand}")
        if element.tag != "mesh" and (raw := [v for v in element.attrib.values() if "${" in v]):
            raise BadUrdf(f"<{element.tag}> has the xacro expression {raw[0]!r}. {expand}")
    return root


def _numbers(owner: xml.Element, tag: str, attribute: str, *default: float) -> np.ndarray:
    element = owner.find(tag)
    text = None if element is None else element.get(attribute)
    try:
        values = np.array(default if text is None else text.split(), float)
    except ValueError:
        values = np.array([])
    if len(values) != len(default) or not (np.abs(values) < 1e100).all():
        wanted = "a number" if len(default) == 1 else "three numbers, with spaces between them"
        where = f"{owner.tag} '{owner.get('name')}': <{tag.rpartition('/')[2]} {attribute}>"
        raise BadUrdf(f"{where} is {text!r}. Give {wanted}, and decimals with a point.")
    return values


def _pose(owner: xml.Element, tag: str) -> np.ndarray:
    """An <origin> as a 4 × 4 transform. Roll, pitch and yaw are about the fixed x, y and z."""
    pose = np.eye(4)
    for axis, angle in enumerate(_numbers(owner, tag, "rpy", 0, 0, 0)):
        turn, a, b = np.eye(4), (axis + 1) % 3, (axis + 2) % 3
        turn[a, a] = turn[b, b] = math.cos(angle)
        turn[a, b], turn[b, a] = -math.sin(angle), math.sin(angle)
        pose = turn @ pose
    pose[:3, 3] = _numbers(owner, tag, "xyz", 0, 0, 0)
    return pose


def _second_moments(link: xml.Element) -> np.ndarray:
    """∫ r rᵀ dm over the link, for r = (x, y, z, 1). Those of merged links add up."""
    mass, inertia = _numbers(link, "inertial/mass", "value", 0)[0], np.zeros((3, 3))
    for (a, b), name in zip(_PLACES, _ENTRIES, strict=True):
        inertia[a, b] = inertia[b, a] = _numbers(link, "inertial/inertia", name, 0)[0]
    if mass < 0 or np.linalg.eigvalsh(inertia)[0] < -1e-3 * abs(inertia).max():
        problem = "has a negative mass or principal inertia. Check its <inertial>."
        raise BadUrdf(f"link '{link.get('name')}' {problem}")
    central = np.diag([0, 0, 0, mass])
    central[:3, :3] = np.trace(inertia) / 2 * np.eye(3) - inertia
    pose = _pose(link, "inertial/origin")
    return pose @ central @ pose.T


def _structure(values: np.ndarray, exact: tuple[int, ...] = (0,)) -> Any:
    """Nested tuples, in which numbers that are `exact` but for rounding are part of the shape."""
    if values.ndim:
        return tuple(_structure(value, exact) for value in values)
    return next((whole for whole in exact if abs(values - whole) < 1e-15), float(values))


def _free_joint(joint: xml.Element) -> FreeJoint:
    def size(tag: str, attribute: str) -> float:
        return max(float(_numbers(joint, tag, attribute, 0)[0]), 0.0)

    # Exporters write 0 for a limit that nobody gave.
    low, high = (float(_numbers(joint, "limit", end, 0)[0]) for end in ("lower", "upper"))
    bounded = joint.get("type") != "continuous" and low < high
    return FreeJoint(
        joint.get("name", ""),
        (max(low, -1e12), min(high, 1e12)) if bounded else None,
        min(size("limit", "velocity"), 1e12) or None,
        min(size("limit", "effort"), 1e12) or None,
        size("dynamics", "damping"),
        size("dynamics", "friction"),
    )


def _by_name(root: xml.Element, tag: str) -> dict[str, xml.Element]:
    found: dict[str, xml.Element] = {}
    for element in root.findall(tag):
        if not (name := element.get("name")) or name in found:
            problem = f"two are named '{name}'" if name else "one has no name"
            raise BadUrdf(f"<{tag}>: {problem}. Give each a name of its own.")
        found[name] = element
    if len(found) > _MOST_LINKS:
        raise BadUrdf(f"has {len(found)} {tag}s. Give at most {_MOST_LINKS}.")
    return found


def _end(joint: xml.Element, tag: str) -> str:
    element = joint.find(tag)
    return "" if element is None else element.get("link", "")


def _base(links: dict[str, xml.Element], joints: dict[str, xml.Element]) -> str:
    """The one link that hangs from no other."""
    held: dict[str, str] = {}
    for name, joint in joints.items():
        for tag in ("parent", "child"):
            if (link := _end(joint, tag)) not in links:
                problem = f"its {tag} '{link}' is not a <link>. {suggest(link, links)}"
                raise BadUrdf(f"joint '{name}': {problem}")
        if (child := _end(joint, "child")) in held:
            raise BadUrdf(
                f"joints '{held[child]}' and '{name}' both carry link '{child}', which closes a "
                "loop. Only open chains and trees are modelled, so remove one of them."
            )
        held[child] = name
    for name in links:
        path = {name}
        while name in held:
            if (name := _end(joints[joint_name := held[name]], "parent")) in path:
                raise BadUrdf(
                    f"joint '{joint_name}' closes a loop at link '{name}'. Only open chains and "
                    "trees are modelled, so remove it."
                )
            path.add(name)
    bases = [name for name in links if name not in held]
    if len(bases) != 1:
        named = " and ".join(f"'{name}'" for name in bases[:2])
        raise BadUrdf(
            f"links {named} are not joined. Add a joint between them, or remove one."
            if bases
            else "has no <link>. Give a URDF that describes the mechanism."
        )
    return bases[0]


def _check_joints(joints: dict[str, xml.Element], locked: tuple[str, ...]) -> list[str]:
    """The names of those that move."""
    for name in locked:
        if name not in joints:
            raise BadUrdf(f"has no joint '{name}' to lock. {suggest(name, joints)}")
    free = [k for k, joint in joints.items() if joint.get("type") != "fixed" and k not in locked]
    for name in free:
        lock = f'Hold it at zero with mechanism.locked = ["{name}"]'
        if (kind := joints[name].get("type")) not in _MOVING:
            raise BadUrdf(
                f"joint '{name}' is {kind}, and only revolute, continuous, prismatic and fixed "
                f"joints are modelled. {lock}, or change its type."
            )
        if joints[name].find("mimic") is not None:
            problem = "has a <mimic>, and coupled joints are not modelled"
            raise BadUrdf(f"joint '{name}' {problem}. {lock}, or remove the <mimic>.")
    if len(free) > MOST_JOINTS:
        raise BadUrdf(
            f"has {len(free)} free joints ({', '.join(free[:20])}), and at most {MOST_JOINTS} are "
            "modelled. Name those to hold at zero in mechanism.locked."
        )
    if not free:
        raise BadUrdf("has no joint that moves. Unlock one, or make one revolute or prismatic.")
    return free


@lru_cache(maxsize=16)
def robot(text: str, locked: tuple[str, ...]) -> Robot:
    """Joints are numbered depth first, in the file's order."""
    root = _parse(text)
    links, joints = _by_name(root, "link"), _by_name(root, "joint")
    base, free = _base(links, joints), _check_joints(joints, locked)
    carried: dict[str, list[xml.Element]] = {name: [] for name in links}
    for joint in joints.values():
        carried[_end(joint, "parent")].append(joint)

    moving: list[tuple[xml.Element, int, np.ndarray]] = []
    moments = np.zeros((len(free) + 1, 4, 4))  # the last is the base's
    frames: dict[str, tuple[int, tuple[float, ...]]] = {base: (BASE, (0.0, 0.0, 0.0))}
    reach = {}
    waiting = [(joint, BASE, np.eye(4), 0) for joint in reversed(carried[base])]
    while waiting:
        joint, owner, pose, depth = waiting.pop()
        pose, child = pose @ _pose(joint, "origin"), _end(joint, "child")
        if joint.get("name") in free:
            moving.append((joint, owner, pose))
            owner, pose, depth = len(moving) - 1, np.eye(4), depth + 1
        moments[owner] += pose @ _second_moments(links[child]) @ pose.T
        frames[child] = owner, tuple(pose[:3, 3].tolist())
        reach[child] = depth, round(float(np.linalg.norm(pose[:3, 3])), 9)
        waiting += [(inner, owner, pose, depth) for inner in reversed(carried[child])]
    parents = {parent for _, parent, _ in moving}
    ours = tuple(_link(*placed, moments[j], j in parents) for j, placed in enumerate(moving))
    described = tuple(_free_joint(joint) for joint, _, _ in moving)
    return Robot(root.get("name"), ours, described, frames, max(reach, key=reach.__getitem__))


def _link(
    joint: xml.Element, parent: int, pose: np.ndarray, moments: np.ndarray, carries: bool
) -> Link:
    name, slides = joint.get("name"), joint.get("type") == "prismatic"
    axis = _numbers(joint, "axis", "xyz", 1, 0, 0)
    if not axis.any():
        raise BadUrdf(f"joint '{name}': <axis> has no direction. Give one, such as 0 0 1.")
    inertia = np.trace(moments[:3, :3]) * np.eye(3) - moments[:3, :3]
    if not moments[3, 3] and (slides or not inertia.any()):
        raise BadUrdf(
            f"link '{_end(joint, 'child')}' moves on joint '{name}', and has no inertia. Give it "
            "an <inertial> with its mass and inertia, or name the joint in mechanism.locked."
        )
    axis = axis / np.linalg.norm(axis)
    if not (slides or carries or axis @ inertia @ axis > 1e-12 * np.trace(inertia)):
        raise BadUrdf(
            f"link '{_end(joint, 'child')}' turns on joint '{name}', and has no inertia about its "
            "axis. Give its <inertial> an <inertia>, or name the joint in mechanism.locked."
        )
    return Link(
        parent,
        _structure(axis, (0, 1, -1)),
        slides,
        _structure(pose[:3, 3]),
        _structure(pose[:3, :3], (0, 1, -1)),
        float(moments[3, 3]),
        _structure(moments[:3, 3]),
        _structure(np.array([inertia[place] for place in _PLACES])),
    )
