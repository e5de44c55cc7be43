//! Every list is read one page at a time, in the same way.

use graphpg_events_admin::{Page, Paging};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::call::Call;
use super::reply::{Answer, Reply};
use crate::public::Error;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct PageQuery {
    #[param(minimum = 1, maximum = 250, default = 50)]
    limit: Option<u32>,
    /// The `iterator` of the page before.
    iterator: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct OrderQuery {
    #[param(inline)]
    order: Option<Order>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Order {
    Ascending,
    Descending,
}

/// One page. It may be short or empty although more follow, so read on until `done`.
#[derive(Serialize, ToSchema)]
pub(super) struct List<T> {
    data: Vec<T>,
    done: bool,
    #[schema(required)]
    iterator: Option<String>,
}

impl Call {
    pub(super) fn paging(&self) -> Result<Paging, Error> {
        let PageQuery { limit, iterator } = self.query()?;
        match limit.unwrap_or(50) {
            limit @ 1..=250 => Ok(Paging { after: iterator, limit }),
            _ => Err(Error::invalid_in_query("limit", "must be from 1 to 250")),
        }
    }

    pub(super) fn is_descending(&self, default: Order) -> Result<bool, Error> {
        Ok(self.query::<OrderQuery>()?.order.unwrap_or(default) == Order::Descending)
    }
}

impl Reply {
    pub(super) fn list<T, Out: Serialize>(page: Page<T>, show: impl FnMut(T) -> Out) -> Answer {
        Self::ok(&List {
            data: page.items.into_iter().map(show).collect(),
            done: page.next.is_none(),
            iterator: page.next,
        })
    }
}
