//! One module for each command.

pub mod connect;
pub mod db;
pub mod demo;
pub mod gate;
pub mod init;
pub mod quivr;
pub mod simulate;
