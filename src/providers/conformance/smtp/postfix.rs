//! Through a real Postfix with strict checks.

use serde_json::json;

use super::super::bench::{ACCOUNT_FAILED, RECIPIENT_FAILED, REJECTED, SENDER_FAILED, changed, full_email};
use super::super::counterparts::mail_server::MailServer;
use super::super::counterparts::postfix::Postfix;
use super::Client;
use crate::domain::attempt::{Outcome, OutcomeKind};
use crate::domain::cause::Cause;
use crate::domain::vocabulary::SuppressionCause;
use crate::providers::Diagnosis;

#[tokio::test]
async fn it_passes_a_whole_mail_on_and_each_of_its_refusals_has_its_scope() {
    let Some(mut server) = MailServer::start(&[]).await else { return };
    let Some(postfix) = Postfix::start(server.port).await else { return };
    let url = format!("smtp://127.0.0.1:{}", postfix.port);
    let client = Client::new(&url, None);
    assert!(matches!(client.provider.diagnose().await[..], [Diagnosis::Fine(_)]));

    let recipients = json!({"to": "Adá <ada@example.com>", "cc": ["nobody@example.com"], "bcc": ["coach@example.com"]});
    let reply = client.send(changed(full_email(), &recipients)).await;
    assert_eq!((reply.outcome.kind(), reply.refused_copies.len()), (OutcomeKind::Accepted, 1), "{reply:?}");
    let mail = server.next_report().await;
    assert_eq!(mail["recipients"], json!(["ada@example.com", "coach@example.com"]));
    assert_eq!((&mail["headers"]["Subject"], &mail["defects"]), (&full_email()["subject"], &json!([])));
    assert_eq!((&mail["html"], &mail["attachments"]), (&full_email()["html"], &full_email()["attachments"]));

    let no_such_user = Outcome::Rejected(Some(SuppressionCause::HardBounce));
    for (message, outcome, cause) in [
        (json!({"to": "nobody@example.com"}), no_such_user, Cause::NoSuchRecipient),
        (json!({"cc": ["greylisted@example.com"]}), RECIPIENT_FAILED, Cause::RecipientUnreachable),
        (json!({"from": "impostor@example.net"}), SENDER_FAILED, Cause::SenderRefused),
        (json!({"to": "ada@example.net"}), ACCOUNT_FAILED, Cause::AccessRefused),
        (json!({"text": "long ".repeat(30_000)}), REJECTED, Cause::TooLarge),
    ] {
        let reply = client.send(message).await;
        assert_eq!((&reply.outcome, reply.cause()), (&outcome, Some(cause)), "{reply:?}");
    }

    let short_name = Client::new(&format!("{url}/vm"), None);
    assert_eq!(short_name.send_to("ada").await, Outcome::Blocked);
    let [Diagnosis::Broken(finding)] = &short_name.provider.diagnose().await[..] else { panic!("doctor sees nothing") };
    assert!(finding.contains("Helo command rejected"), "{finding}");
}
