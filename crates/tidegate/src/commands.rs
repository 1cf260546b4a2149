//! One module for each command.

pub mod check;
pub mod connect;
pub mod db;
pub mod decide;
pub mod demo;
pub mod explain;
pub mod export;
pub mod gate;
pub mod init;
pub mod quivr;
pub mod reference;
pub mod serve;
pub mod simulate;
pub mod status;
