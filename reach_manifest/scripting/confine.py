"""Shut this process and its children in, for good: Landlock for files, seccomp for the rest.

See https://docs.kernel.org/userspace-api/landlock.html.
"""

import ctypes
import errno
import os
import signal
import struct
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from reach_manifest.scripting.wire import Job

# What is allowed, so that a new kernel opens nothing. Absent on purpose: sockets and io_uring,
# other processes' memory and priority, leaving the process group that is killed at the end, shared
# memory, and chmod, chown, utime and setxattr, which Landlock does not govern.
# Each is `name:number on x86-64:number on ARM64`, which has only the newer of some calls.
_CALLS = """
    read:0:63 write:1:64 readv:19:65 writev:20:66 pread64:17:67 pwrite64:18:68 preadv:295:69
    pwritev:296:70 preadv2:327:286 pwritev2:328:287 lseek:8:62 sendfile:40:71
    copy_file_range:326:285 open:2: openat:257:56 creat:85: close:3:57 close_range:436:436 dup:32:23
    dup2:33: dup3:292:24 pipe:22: pipe2:293:59 fcntl:72:25 flock:73:32 fsync:74:82 fdatasync:75:83
    ftruncate:77:46 fadvise64:221:223 stat:4: fstat:5:80 lstat:6: newfstatat:262:79 statx:332:291
    statfs:137:43 fstatfs:138:44 access:21: faccessat:269:48 faccessat2:439:439 readlink:89:
    readlinkat:267:78 getdents:78: getdents64:217:61 getcwd:79:17 chdir:80:49 fchdir:81:50
    umask:95:166 mkdir:83: mkdirat:258:34 rmdir:84: unlink:87: unlinkat:263:35 rename:82:
    renameat:264:38 renameat2:316:276 brk:12:214 mmap:9:222 munmap:11:215 mremap:25:216
    mprotect:10:226 madvise:28:233 msync:26:227 mincore:27:232 membarrier:324:283
    get_mempolicy:239:236 mbind:237:235 poll:7: ppoll:271:73 select:23: pselect6:270:72
    epoll_create:213: epoll_create1:291:20 epoll_ctl:233:21 epoll_wait:232: epoll_pwait:281:22
    epoll_pwait2:441:441 eventfd2:290:19 sendto:44:206 recvfrom:45:207 getsockname:51:204
    getsockopt:55:209 shutdown:48:210 clone:56:220 fork:57: vfork:58: execve:59:221 exit:60:93
    exit_group:231:94 wait4:61:260 waitid:247:95 futex:202:98 rseq:334:293 set_robust_list:273:99
    set_tid_address:218:96 arch_prctl:158: sched_yield:24:124 sched_getaffinity:204:123
    restart_syscall:219:128 rt_sigaction:13:134 rt_sigprocmask:14:135 rt_sigreturn:15:139
    rt_sigsuspend:130:133 rt_sigtimedwait:128:137 sigaltstack:131:132 pause:34: alarm:37:
    setitimer:38:103 getitimer:36:102 nanosleep:35:101 clock_nanosleep:230:115 clock_gettime:228:113
    clock_getres:229:114 gettimeofday:96:169 time:201: times:100:153 getpid:39:172 getppid:110:173
    gettid:186:178 getpgrp:111: getuid:102:174 geteuid:107:175 getgid:104:176 getegid:108:177
    getgroups:115:158 getrlimit:97:163 getrusage:98:165 getcpu:309:168 getrandom:318:278
    uname:63:160 sysinfo:99:179 clone3:435:435 socketpair:53:199 prlimit64:302:261 ioctl:16:29
    kill:62:129 tgkill:234:131
"""
# Each machine's place among those numbers, and its AUDIT_ARCH.
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_REFUSE = _FAIL_WITH | errno.EPERM
_LOAD, _AND, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_NUMBER, _ARCH, _ARGUMENTS = 0, 4, 16  # offsets in `struct seccomp_data`
INSTRUCTION = struct.Struct("=HBBI")  # code, jump if true, jump if false, operand

_AF_UNIX = _SOCK_STREAM = 1
_F_SETOWN, _F_SETOWN_EX = 8, 15
_TCGETS, _FIONREAD, _FIONBIO, _FIONCLEX, _FIOCLEX = 0x5401, 0x541B, 0x5421, 0x5450, 0x5451


class _Is(NamedTuple):
    """A test of 32 bits of what the kernel says about a call."""

    offset: int
    value: int
    mask: int = 0xFFFFFFFF


def program(*, signals_are_scoped: bool) -> bytes:
    """Of a call's rules the first that matches decides, and a call with none is refused."""
    machine = os.uname().machine
    if machine not in _MACHINES or sys.maxsize < 2**32:
        raise OSError("it needs a 64-bit Python on x86-64 or ARM64")
    known, arch = numbers(machine), _MACHINES[machine][1]
    special = list(_special_rules(signals_are_scoped))
    rules = [*special, *((name, [], _ALLOW) for name in known)]
    # Under another ABI, the same numbers mean other calls.
    code = [(_LOAD, 0, 0, _ARCH), (_JUMP_IF_EQUAL, 1, 0, arch), (_RETURN, 0, 0, _REFUSE)]
    for name, tests, verdict in rules:
        if name in known:
            code += _compiled([_Is(_NUMBER, known[name]), *tests], verdict)
    return b"".join(INSTRUCTION.pack(*step) for step in (*code, (_RETURN, 0, 0, _REFUSE)))


def numbers(machine: str) -> dict[str, int]:
    column = _MACHINES[machine][0]
    calls = (entry.split(":") for entry in _CALLS.split())
    return {name: int(each[column]) for name, *each in calls if each[column]}


def _special_rules(signals_are_scoped: bool) -> Iterator[tuple[str, list[_Is], int]]:
    # libc falls back to an older call on ENOSYS only.
    yield "clone3", [], _FAIL_WITH | errno.ENOSYS
    for command in (_F_SETOWN, _F_SETOWN_EX):
        yield "fcntl", [_argument(1, command)], _REFUSE
    # Before Linux 6.2, Landlock lets a reader truncate.
    for name, flags in (("open", 1), ("openat", 2)):
        yield name, [_argument(flags, os.O_TRUNC, os.O_TRUNC | os.O_ACCMODE)], _REFUSE
    requests = (_TCGETS, _FIONREAD, _FIONBIO, _FIONCLEX, _FIOCLEX)
    only = {
        # asyncio wakes itself through a pair. A datagram pair could still send to any address.
        "socketpair": [[_argument(0, _AF_UNIX), _argument(1, _SOCK_STREAM, 0xF)]],
        # To read its own limits: both halves of the pointer to new ones are zero.
        "prlimit64": [[_argument(0, 0), _argument(2, 0), _Is(_argument(2, 0).offset + 4, 0)]],
        "ioctl": [[_argument(1, request)] for request in requests],
    }
    if not signals_are_scoped:
        only["kill"] = only["tgkill"] = [[_argument(0, os.getpid())]]
    for name, uses in only.items():
        yield from ((name, tests, _ALLOW) for tests in uses)
        yield name, [], _REFUSE


def _argument(index: int, value: int, mask: int = 0xFFFFFFFF) -> _Is:
    """The lower half, which is all that the kernel reads of an `int`."""
    return _Is(_ARGUMENTS + 8 * index, value, mask)


def _compiled(tests: list[_Is], verdict: int) -> list[tuple[int, int, int, int]]:
    """Gives the verdict if every test holds, and otherwise jumps past its own end."""
    code = [(_RETURN, 0, 0, verdict)]
    for offset, value, mask in reversed(tests):
        code[:0] = (_LOAD, 0, 0, offset), (_AND, 0, 0, mask), (_JUMP_IF_EQUAL, 0, len(code), value)
    return code


_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every machine
_ASK_VERSION = _PATH_BENEATH = 1
_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 22, 38
_SECCOMP_MODE_FILTER = 2

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_DIR, _REMOVE_FILE = (1 << n for n in range(6))
_MAKE_DIR, _MAKE_FILE, _REFER, _TRUNCATE = 1 << 7, 1 << 8, 1 << 13, 1 << 14
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_READ = _EXECUTE | _READ_FILE | _READ_DIR
# No links or devices: whoever opens the folder later could be led out of it.
_WRITE = _READ | _OF_A_FILE | _MAKE_FILE | _MAKE_DIR | _REMOVE_FILE | _REMOVE_DIR | _REFER
# How many of the rights each version of Landlock knows. Later ones know all 16.
_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15}
_SCOPED_SINCE, _SIGNALS_AND_ABSTRACT_SOCKETS = 6, 0b11  # Linux 6.12

_SYSTEM = """
    /lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /etc/ld.so.cache /dev/urandom
    /etc/localtime /usr/share/zoneinfo /etc/mime.types /usr/share/fonts /sys/devices/system/cpu
"""


def enter(job: Job) -> None:
    """Raises where the kernel cannot do all of it."""
    _libc("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL)
    _libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    try:
        version = _libc("syscall", _CREATE_RULESET, 0, 0, _ASK_VERSION)
    except OSError as error:
        raise OSError(f"the kernel offers no Landlock ({error.strerror})") from None
    _confine_files(job, version)
    _confine_calls(program(signals_are_scoped=version >= _SCOPED_SINCE))


def _confine_files(job: Job, version: int) -> None:
    governed = (1 << _RIGHTS.get(version, 16)) - 1
    scoped = _SIGNALS_AND_ABSTRACT_SOCKETS if version >= _SCOPED_SINCE else 0
    wanted = struct.pack("=QQQ", governed, 0, scoped)
    rules = _libc("syscall", _CREATE_RULESET, wanted, len(wanted), 0)
    for path, access in _places(job):
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            place = os.open(path, os.O_PATH)
            possible = governed if Path(path).is_dir() else governed & _OF_A_FILE
            rule = struct.pack("=Qi", access & possible, place)
            _libc("syscall", _ADD_RULE, rules, _PATH_BENEATH, rule, 0)
            os.close(place)
    _libc("syscall", _RESTRICT_SELF, rules, 0)
    os.close(rules)


def _confine_calls(program: bytes) -> None:
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // INSTRUCTION.size, ctypes.addressof(code))
    _libc("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, header)


def _libc(function: str, *arguments: int | bytes) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    if (outcome := int(ctypes.CDLL(None, use_errno=True)[function](*words))) < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return outcome


def _places(job: Job) -> Iterator[tuple[str | Path, int]]:
    python: list[str | Path] = [
        sys.executable,
        Path(sys.prefix, "pyvenv.cfg"),
        Path(sys.prefix, "lib"),
        Path(sys.base_prefix, "lib"),
        sysconfig.get_path("stdlib"),
        *(sysconfig.get_config_var("TZPATH") or "").split(os.pathsep),
        Path(__file__).parents[1],
        # Not all of `sys.path`: an editable install puts a whole project there, `.env` and all.
        *(entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))),
    ]
    yield from ((path, _READ) for path in (*_SYSTEM.split(), *python, *job.read) if path)
    yield from ((path, _WRITE) for path in (os.devnull, job.scratch, *job.write))
    # Importing lists a folder, so the names beside the script show. Only code can be opened.
    yield job.folder, _READ_DIR
    yield from ((path, _READ_FILE) for path in _code(job) if path.is_file())


def _code(job: Job) -> Iterator[Path]:
    """The modules beside the manifest, and in its packages, with an `__init__.py` or without."""
    folder = Path(job.folder)
    yield from folder.glob("*.py")
    packages = {module.parent.name for module in folder.glob("*/*.py")}
    for name in filter(str.isidentifier, {*packages, *job.module.split(".")[:-1][:1]}):
        yield from (folder / name).rglob("*.py")
