//! Tests of the adapters against stand-ins on loopback. Every HTTP adapter passes [`suite`]; its
//! own module here adds the exact request and what is peculiar to it.

pub(super) mod bench;
pub(super) mod counterparts;
mod fuzz;
#[macro_use]
mod suite;

mod gateway;
mod mailgun;
mod manual;
mod mapped_gateway;
mod postmark;
mod raw_mail;
mod resend;
mod sendgrid;
mod ses;
mod smtp;
mod sns;
mod twilio;
mod vectors;
mod whatsapp;
