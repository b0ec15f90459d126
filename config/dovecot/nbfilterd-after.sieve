# File what the user's own rules left in the inbox: unsure mail, and ham if [folders] names a folder for it.
# A rule's `keep` comes here too, so one that means "always to the inbox" must say `fileinto "INBOX"`.
# Install it as /etc/dovecot/sieve/nbfilterd-after.sieve.

# With imap4flags, the flags that the user's rules set go along.
require ["duplicate", "fileinto", "ihave", "imap4flags", "mailbox", "regex", "variables"];

# Mail that could not be judged, or was only observed, stays on its way to the inbox.
if anyof (not header :matches "X-Nbfilterd" ["unsure;*", "ham;*; folder=*"],
          header :contains "X-Nbfilterd" ["reason=untrained", "reason=error", "reason=observe"]) {
    stop;
}
if header :matches "X-Nbfilterd" "*;*" { set "verdict" "${1}"; }

# Sieve cannot ask for the namespace prefix, but folders are found under it, and most often the inbox too.
# Looking for the inbox makes it, if this is the user's first message.
set "prefix" "";
if allof (mailboxexists "INBOX", not mailboxexists "Trash", not mailboxexists "Sent") {
    if anyof (mailboxexists "INBOX.INBOX", mailboxexists "INBOX.Trash", mailboxexists "INBOX.Sent") {
        set "prefix" "INBOX.";
    } elsif anyof (mailboxexists "INBOX/INBOX", mailboxexists "INBOX/Trash", mailboxexists "INBOX/Sent") {
        set "prefix" "INBOX/";
    }
}

# The folder that [folders] names. Mail that the filter never saw may bear a forged name, so nothing goes into Sent or
# Drafts, no subfolder is made, and no more than one folder a day.
if header :regex "X-Nbfilterd" "; folder=(.{1,100})$" {
    set "named" "${1}";
    set "dotted" "${1}";
    if string :matches "${dotted}" "*/*" { set "dotted" "${1}.${2}"; }
    if string :matches "${dotted}" "*/*" { set "dotted" "${1}.${2}"; }

    if ihave "special-use" {
        if specialuse_exists "${prefix}${named}" "\\Sent" { stop; }
    }
    if string :comparator "i;ascii-casemap" :regex "${named}" "^INBOX$|(^|[./])(Sent|Drafts)( |[./]|$)" {
        stop;
    } elsif mailboxexists "${prefix}${named}" {
        fileinto "${prefix}${named}";
        stop;
    } elsif mailboxexists "${prefix}${dotted}" {
        fileinto "${prefix}${dotted}";
        stop;
    } elsif not anyof (string :contains "${dotted}" ".", duplicate :uniqueid "nbfilterd ${verdict}" :seconds 86400) {
        fileinto :create "${prefix}${named}";
        stop;
    }
}

if string :is "${verdict}" "unsure" {
    fileinto :create "${prefix}Unsure";
}
