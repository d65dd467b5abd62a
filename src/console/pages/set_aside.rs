//! The rows that could not be read, and what can be done about each.

use askama::Template;

use super::PAGE_SIZE;
use crate::console::filters::Filters;
use crate::console::visit::{PageResult, Visit};
use crate::service::set_aside::{SetAside, SetAsideFilter};

#[derive(Template)]
#[template(path = "set_aside.html")]
struct SetAsidePage<'a> {
    v: &'a Visit,
    rows: Vec<SetAside>,
    older: Option<String>,
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    let Filters { since, until, source, channel, .. } = Filters::without_cause(&v)?;
    let filter = SetAsideFilter { since, until, source, channel, before: v.parsed("before")? };
    let (rows, next) = v.outbox.rows_set_aside(v.caller()?, &filter, PAGE_SIZE).await?;
    let older = next.map(|position| v.filtered_link("/set-aside", &[], ("before", Some(&position.to_string()))));
    v.render(&SetAsidePage { v: &v, rows, older })
}
