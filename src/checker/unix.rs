//! Every call that needs Unix.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

/// Its input is a pipe from us, which closes however we end. So even `kill -9` on us leaves no orphan.
const WATCHDOG: &str = "read _; kill -s KILL 0";

/// A program with all that it starts, such as `gcc` with `cc1`. Dropping it kills every process of the group.
pub struct ProcessGroup {
    /// The leader of the group. Its id cannot be reused until we have waited for it.
    watchdog: Child,
    program: Child,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut watchdog = watchdog.process_group(0).spawn()?;
        // SAFETY: between fork and exec, `forbid_core_files` makes one system call.
        unsafe { command.pre_exec(forbid_core_files) };
        match command.process_group(watchdog.id() as i32).spawn() {
            Ok(program) => Ok(Self { watchdog, program }),
            // Waiting closes the watchdog's input, which ends it.
            Err(error) => watchdog.wait().and(Err(error)),
        }
    }

    /// The program's process id.
    pub fn id(&self) -> u32 {
        self.program.id()
    }

    /// How the program ended, if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.program.try_wait()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // SAFETY: the call takes no pointer.
        unsafe { libc::killpg(self.watchdog.id() as i32, libc::SIGKILL) };
        // The program may have left the group.
        self.program.kill().and_then(|()| self.program.wait()).ok();
        self.watchdog.wait().ok();
    }
}

pub fn make_executable(path: &std::path::Path) -> io::Result<()> {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o700))
}

fn forbid_core_files() -> io::Result<()> {
    // SAFETY: the call only reads its arguments.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    Ok(())
}
