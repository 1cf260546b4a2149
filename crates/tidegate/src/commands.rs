//! One module for each command.

pub mod alert;
pub mod check;
pub mod connect;
pub mod db;
pub mod decide;
pub mod demo;
pub mod explain;
pub mod export;
pub mod gate;
pub mod history;
pub mod init;
pub mod pause;
pub mod pin;
pub mod quivr;
pub mod reference;
pub mod reload;
pub mod serve;
pub mod set;
pub mod simulate;
pub mod status;
pub mod token;
