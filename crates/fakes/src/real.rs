//! Other people's servers, bound to loopback.

mod kube;
mod moto;
mod nomad;

pub use kube::Kube;
pub use moto::Moto;
pub use nomad::Nomad;
