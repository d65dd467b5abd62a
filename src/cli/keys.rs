//! `remito keys`.

use serde_json::json;

use super::output::{Output, or_dash, table_or};
use crate::domain::access::{Caller, Role};
use crate::service::Outbox;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Make a key and print its token, which cannot be shown again
    Create {
        /// It becomes the source of the key's messages, and is recorded with its actions
        name: String,
        /// send, support or admin
        #[arg(long)]
        role: Role,
    },
    /// List the keys, without their tokens
    List,
    /// End a key's access, on every instance
    Revoke {
        /// The name that it was created with
        name: String,
    },
}

pub(super) async fn run(command: Command, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let caller = &Caller::command_line();
    match command {
        Command::Create { name, role } => {
            let token = outbox.create_key(caller, &name, role).await?;
            output.show(&json!({"name": name, "role": role, "token": token}), |_| &token)
        }
        Command::List => {
            let keys = outbox.keys(caller).await?;
            let rows = keys.iter().map(|key| {
                [key.name.to_string(), key.role.to_string(), key.created_at.to_string(), or_dash(key.revoked_at)]
            });
            output.show(&json!({"keys": keys}), |_| table_or("No keys.", ["NAME", "ROLE", "CREATED", "REVOKED"], rows))
        }
        Command::Revoke { name } => {
            outbox.revoke_key(caller, &name).await?;
            output.show(&json!({"name": name, "revoked": true}), |_| format!("Revoked {name}."))
        }
    }
}
