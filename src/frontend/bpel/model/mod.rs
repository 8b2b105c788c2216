//! The behaviour of BPEL processes, as a system of the IR.

use super::Project;
use crate::frontend::{Design, FormalismOption, Reader};

pub const OPTIONS: &[FormalismOption] = &[
    FormalismOption {
        name: "send",
        value: "OPERATION=VALUE",
        help: "BPEL: a scripted client sends these messages in order, in place of the open one",
    },
    FormalismOption {
        name: "partner",
        value: "OPERATION=echo|any|value:V|fault:NAME",
        help: "BPEL: how the partner answers an operation",
    },
];

pub fn lower(_project: &Project, _reader: &mut Reader) -> Option<Design> {
    None
}
