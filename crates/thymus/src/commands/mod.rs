//! One module for each command.

pub mod agent;
pub mod backtest;
pub mod breaker;
pub mod chaos;
pub mod dev;
pub mod doctor;
pub mod gym;
pub mod honey;
pub mod incident;
pub mod lockdown;
pub mod mcp;
pub mod overrule;
pub mod playbook;
pub mod ready;
pub mod review;
pub mod route;
pub mod run;
pub mod send;
pub mod serve;
pub mod state;
pub mod topics;
pub mod train;
pub mod twin;
pub mod verify;
pub mod watch;
