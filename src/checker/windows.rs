//! Every call that needs Windows.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::process::{Child, Command, ExitStatus};

use win32job::{ExtendedLimitInfo, Job};

/// A program with all that it starts, such as `gcc` with `cc1`. Dropping it kills every process of the group.
pub struct ProcessGroup {
    /// Windows kills the processes of the job when this handle closes, however we end.
    job: Option<Job>,
    program: Child,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        let mut group = Self { job: None, program: command.spawn()? };
        match job.assign_process(group.program.as_raw_handle() as isize) {
            // A program that has already ended cannot join.
            Err(error) if group.try_wait()?.is_none() => return Err(error.into()),
            _ => group.job = Some(job),
        }
        Ok(group)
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
        drop(self.job.take());
        // Its folder cannot be removed until it has ended.
        self.program.kill().and_then(|()| self.program.wait()).ok();
    }
}

pub fn make_executable(_script: &std::path::Path) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "Windows does not run shell scripts"))
}
