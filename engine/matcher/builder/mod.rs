//! Building the rewrite of a match. The result describes a change; the function is not touched.

mod actions;
mod instr;
mod legality;
mod tile;

pub use actions::build_rewrite;
pub use tile::get_start_lane;
