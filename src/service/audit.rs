//! Reading, exporting and checking the audit trail.

use serde::Serialize;
use utoipa::ToSchema;

use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::access::audit_chain::{ChainLink, Verification};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::AuditId;
use crate::reconcile;
use crate::store::audit::NewEntry;
pub(crate) use crate::store::audit::{Action, AuditEntry, AuditFilter};
use crate::store::{self, StoreError};

/// Who did what, newest first.
#[derive(Serialize, ToSchema)]
pub(crate) struct AuditTrail {
    pub(crate) actions: Vec<AuditEntry>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub(crate) next_cursor: Option<AuditId>,
}

impl Outbox {
    pub(crate) async fn audit_trail(
        &self,
        caller: &Caller,
        filter: &AuditFilter,
        limit: usize,
    ) -> Result<AuditTrail, OutboxError> {
        require(caller, Right::Support)?;
        let (actions, next_cursor) = store::audit::page(&self.store, filter, limit).await?;
        Ok(AuditTrail { actions, next_cursor })
    }

    /// The latest actions that whoever is on call would want to know of.
    pub(crate) async fn notable_actions(&self, caller: &Caller, limit: usize) -> Result<Vec<AuditEntry>, OutboxError> {
        require(caller, Right::Support)?;
        Ok(store::audit::notable(&self.store, limit).await?)
    }

    /// Call it before the thing is done, so that it is not done unless it is on record.
    pub(super) async fn record(&self, caller: &Caller, action: Action) -> Result<(), StoreError> {
        self.store.audit(vec![NewEntry::new(caller, action, None)]).await
    }

    /// Records the export, and chains all that it will hold.
    pub(super) async fn begin_audit_export(&self, caller: &Caller) -> Result<(), OutboxError> {
        require(caller, Right::Support)?;
        self.record(caller, Action::AuditExported).await?;
        Ok(self.chain_audit_trail().await?)
    }

    /// For a command, which may have no service running to do it.
    pub(crate) async fn chain_audit_trail(&self) -> Result<(), StoreError> {
        reconcile::audit_chain::extend(&self.store).await.map(drop)
    }

    /// `known` is a link that was noted earlier, outside the database.
    pub(crate) async fn verify_audit_trail(
        &self,
        caller: &Caller,
        known: Option<ChainLink>,
    ) -> Result<Verification, OutboxError> {
        require(caller, Right::Operate)?;
        self.chain_audit_trail().await?;
        Ok(store::audit_chain::verify(&self.store, known).await?)
    }
}
