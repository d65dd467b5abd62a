single-sign-on = Sign in with single sign-on
    .or-key = Or use your own support or admin key. Either way, what you do here is recorded under your name.
    .again = Try again
    .with-key = Sign in with a key

failure-sign-in-stale = That sign-in has run out, or was begun in another browser or tab.
    .next = Try again from here.
failure-issuer-down = The sign-in service is not answering as it should.
    .next = Try again in a moment. Keys still work.
failure-sign-in-unconfirmed = The sign-in service did not confirm who you are.
    .next = Try again. If it keeps failing, whoever runs Remito will find the reason in its log.
failure-no-role = Your account has no access to Remito.
    .next = Ask whoever runs Remito which group you need to be in.

actor-person = By { $name } (single sign-on)
    .name = { $name }
