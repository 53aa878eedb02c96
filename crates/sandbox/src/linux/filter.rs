//! The seccomp filters: which system calls go to the supervisor, and which always fail.
//!
//! `unsafe`: seccompiler can't ask for a listener, so the filters are installed by the system call itself.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::libc::{self, *};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use super::compartment::ENTER;

#[cfg(target_arch = "x86_64")]
const SETRLIMIT: c_long = SYS_setrlimit;
/// The libc crate leaves it out, but the kernel has it.
#[cfg(target_arch = "aarch64")]
const SETRLIMIT: c_long = 164;
/// Calls from this number on are newer than this filter, or belong to the x32 ABI. Programs fall back on older ones.
const FIRST_UNKNOWN_CALL: u32 = 452;
const SOCKET_TYPE: u64 = 0xf;
const FS_IOC_FSSETXATTR: u64 = 0x401c_5820;
const FIOSETOWN: u64 = 0x8901;
const SIOCSPGRP: u64 = 0x8902;
const F_SETOWN_EX: c_int = 15;

/// An argument's index, and what its low 32 bits are compared with.
type Test = (u8, SeccompCmpOp, u64);
/// A call matches if it passes all the tests of any one entry for it.
type Rules = Vec<(c_long, Vec<Test>)>;

/// Which sockets the process can have.
#[derive(Clone, Copy, PartialEq)]
pub enum Sockets {
    /// TCP to the allowed hosts, and Unix sockets of its own.
    Confined,
    /// The whole network, and Unix sockets of its own.
    OpenNetwork,
    /// The supervisor can't borrow a socket to connect it, and a `connect` that it left to the kernel could be for any path.
    OpenNetworkWithoutUnix,
}

pub struct Filter {
    denials: Vec<BpfProgram>,
    supervision: BpfProgram,
}

impl Filter {
    /// `has_neighbours` is for a process that must learn nothing of the other users of its service.
    pub fn new(sockets: Sockets, has_signal_scope: bool, has_neighbours: bool) -> io::Result<Self> {
        let deny = |rules, errno: c_int| compile(rules, SeccompAction::Errno(errno as u32));
        let build = || -> Result<Self, BackendError> {
            let mut absent = deny(absent_calls(has_signal_scope, has_neighbours), ENOSYS)?;
            absent.splice(0..0, unknown_calls());
            let denials = vec![
                absent,
                deny(forbidden_calls(sockets, has_signal_scope), EPERM)?,
                // Landlock doesn't cover extended attributes, and programs cope with a file system that has none.
                deny(always(&XATTR_CALLS), EOPNOTSUPP)?,
            ];
            // seccompiler has no action for a listener, so another stands in for it until the program is built.
            let mut supervision = compile(supervised_calls(sockets, has_signal_scope), SeccompAction::Log)?;
            for step in &mut supervision {
                if u32::from(step.code) == BPF_RET && step.k == SECCOMP_RET_LOG {
                    step.k = SECCOMP_RET_USER_NOTIF;
                }
            }
            Ok(Self { denials, supervision })
        };
        build().map_err(io::Error::other)
    }

    /// Returns the listener. The filter with the denials comes last, since it forbids making one.
    pub fn install(&self) -> io::Result<OwnedFd> {
        let listen = |flags| load(&self.supervision, SECCOMP_FILTER_FLAG_NEW_LISTENER | flags);
        // Linux 5.19 has the flag that keeps a signal from restarting a call which the supervisor has already made.
        let listener = listen(SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| listen(0))?;
        // SAFETY: the descriptor has just been made.
        let listener = unsafe { OwnedFd::from_raw_fd(listener as c_int) };
        for program in &self.denials {
            load(program, 0)?;
        }
        Ok(listener)
    }
}

const XATTR_CALLS: [c_long; 6] =
    [SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr];

fn supervised_calls(sockets: Sockets, has_signal_scope: bool) -> Rules {
    let mut rules = always(&[SYS_mkdirat, SYS_mknodat, SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_linkat]);
    rules.extend(always(&[SYS_symlinkat, SYS_truncate, SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat]));
    rules.extend(always(&[SYS_ftruncate, SYS_utimensat]));
    rules.extend([(SYS_openat, vec![lacks(2, O_PATH)]), (SYS_kill, vec![(0, Ne, 0)])]);
    rules.extend(always(&[SYS_setpriority, SYS_ioprio_set]));
    rules.extend([(SYS_prctl, vec![(0, Eq, ENTER as u64)]), (SYS_prlimit64, vec![(1, Eq, RLIMIT_LOCKS as u64)])]);
    let scheduling = [SYS_sched_setaffinity, SYS_sched_setattr, SYS_sched_setparam, SYS_sched_setscheduler];
    rules.extend(scheduling.map(|call| (call, vec![(0, Ne, 0)])));
    #[cfg(target_arch = "x86_64")]
    {
        rules.extend(always(&[SYS_creat, SYS_mkdir, SYS_mknod, SYS_unlink, SYS_rmdir, SYS_rename, SYS_link]));
        rules.extend(always(&[SYS_symlink, SYS_chmod, SYS_chown, SYS_lchown]));
        rules.push((SYS_open, vec![lacks(1, O_PATH)]));
    }
    if !has_signal_scope {
        rules.extend(always(&[SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo]));
    }
    if sockets != Sockets::OpenNetworkWithoutUnix {
        rules.extend(always(&[SYS_bind, SYS_listen, SYS_connect, SYS_getsockname, SYS_getpeername]));
        rules.push((SYS_socket, vec![(0, Eq, AF_UNIX as u64)]));
    }
    if sockets == Sockets::Confined {
        rules.push((SYS_socket, vec![(1, MaskedEq(SOCKET_TYPE), SOCK_DGRAM as u64)]));
    }
    rules
}

/// These would get round the supervisor, or reach what other processes share: System V IPC and the kernel's keyrings.
fn absent_calls(has_signal_scope: bool, has_neighbours: bool) -> Rules {
    let mut rules = always(&[SYS_openat2, SYS_io_uring_setup, SYS_add_key, SYS_keyctl, SYS_request_key]);
    rules.extend(always(&[SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl]));
    rules.extend(always(&[SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink]));
    #[cfg(target_arch = "x86_64")]
    rules.extend(always(&[SYS_utime, SYS_utimes, SYS_futimesat]));
    if !has_signal_scope {
        rules.push((SYS_pidfd_send_signal, vec![]));
    }
    // Landlock lets a process watch any folder, which tells it the names of the files that others use there.
    if has_neighbours {
        rules.extend(always(&[SYS_inotify_add_watch, SYS_fanotify_init]));
        // With either of these it could keep the supervisor waiting, and so every neighbour too.
        rules.extend([(SYS_userfaultfd, vec![]), (SYS_fcntl, vec![(1, Eq, F_SETLEASE as u64)])]);
    }
    rules
}

fn forbidden_calls(sockets: Sockets, has_signal_scope: bool) -> Rules {
    let ioctls = |requests: &[u64]| requests.iter().map(|request| (SYS_ioctl, vec![(1, Eq, *request)])).collect();
    let truncates_unwritten = |index| vec![(index, MaskedEq((O_ACCMODE | O_TRUNC) as u64), O_TRUNC as u64)];
    // Access mode 3 asks for neither reading nor writing, so Landlock checks neither.
    let has_no_mode = |index| vec![has(index, O_ACCMODE)];
    let is_type = |kind: c_int| (1, MaskedEq(SOCKET_TYPE), kind as u64);
    let is_none_of =
        |index, values: &[c_int]| values.iter().map(|value| (index, Ne, *value as u64)).collect::<Vec<_>>();

    let mut rules: Rules = ioctls(&[TIOCSTI, TIOCLINUX, FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR]);
    // Programs open a terminal by its name if the first fails. The second would load rarely used code into the kernel.
    rules.extend(ioctls(&[TIOCGPTPEER, TIOCSETD]));
    rules.extend([
        (SYS_openat, truncates_unwritten(2)),
        (SYS_openat, has_no_mode(2)),
        // A listener of the process's own could take the supervisor's place once that has gone.
        (SYS_seccomp, vec![has(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int)]),
        // A low limit on another process would end it.
        (SYS_prlimit64, vec![(0, Ne, 0)]),
        // This limit is the mark of a compartment. The supervisor guards it from `prlimit64`, which can also just read it.
        (SETRLIMIT, vec![(0, Eq, RLIMIT_LOCKS as u64)]),
        // One end of a pair of datagram sockets can send to any path.
        (SYS_socketpair, vec![is_type(SOCK_DGRAM)]),
        (SYS_socketpair, vec![is_type(SOCK_RAW)]),
        (SYS_socketpair, is_none_of(0, &[AF_UNIX])),
    ]);
    #[cfg(target_arch = "x86_64")]
    rules.extend([(SYS_open, truncates_unwritten(1)), (SYS_open, has_no_mode(1))]);
    if !has_signal_scope {
        // The owner of a descriptor gets a signal when it is ready.
        rules.extend(ioctls(&[FIOSETOWN, SIOCSPGRP]));
        rules.extend([F_SETOWN, F_SETOWN_EX].map(|command| (SYS_fcntl, vec![(1, Eq, command as u64)])));
    }
    let families: &[c_int] = match sockets {
        Sockets::Confined => &[AF_INET, AF_INET6, AF_UNIX],
        Sockets::OpenNetwork => &[AF_INET, AF_INET6, AF_NETLINK, AF_UNIX],
        Sockets::OpenNetworkWithoutUnix => &[AF_INET, AF_INET6, AF_NETLINK],
    };
    rules.push((SYS_socket, is_none_of(0, families)));
    if sockets != Sockets::Confined {
        return rules;
    }

    rules.push((SYS_socket, is_none_of(2, &[0, IPPROTO_TCP, IPPROTO_UDP])));
    let other_types = (0..=SOCKET_TYPE as c_int).filter(|kind| ![SOCK_STREAM, SOCK_DGRAM].contains(kind));
    rules.extend(other_types.map(|kind| (SYS_socket, vec![is_type(kind), (0, Ne, AF_UNIX as u64)])));
    // TCP Fast Open connects without `connect`.
    rules.extend(
        [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)].map(|(call, at)| (call, vec![has(at, MSG_FASTOPEN)])),
    );
    rules
}

fn always(calls: &[c_long]) -> Rules {
    calls.iter().map(|call| (*call, Vec::new())).collect()
}

fn has(index: u8, flags: c_int) -> Test {
    (index, MaskedEq(flags as u64), flags as u64)
}

fn lacks(index: u8, flags: c_int) -> Test {
    (index, MaskedEq(flags as u64), 0)
}

/// The program kills a process that uses another architecture's calls.
fn compile(rules: Rules, action: SeccompAction) -> Result<BpfProgram, BackendError> {
    let mut by_call: BTreeMap<_, Vec<SeccompRule>> = BTreeMap::new();
    for (call, tests) in rules {
        let alternatives = by_call.entry(call).or_default();
        if !tests.is_empty() {
            let condition = |(index, test, value)| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value);
            alternatives.push(SeccompRule::new(tests.into_iter().map(condition).collect::<Result<_, _>>()?)?);
        }
    }
    SeccompFilter::new(by_call, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?.try_into()
}

/// seccompiler can't match a range of calls.
fn unknown_calls() -> [sock_filter; 3] {
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JGE | BPF_K, 1, FIRST_UNKNOWN_CALL),
        step(BPF_RET, 0, SECCOMP_RET_ERRNO | ENOSYS as u32),
    ]
}

fn load(program: &BpfProgram, flags: c_ulong) -> nix::Result<c_long> {
    let program = sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut().cast() };
    // Without this flag, kernels before 5.16 would slow the process down against speculative attacks on itself.
    let flags = flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: seccompiler's steps have the kernel's layout, and the kernel copies them.
    Errno::result(unsafe { libc::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) })
}
