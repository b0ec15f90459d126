# File what the user's own rules left in the inbox: unsure mail, and ham if [folders] names a folder for it.
# Install it as /etc/dovecot/sieve/nbfilterd-after.sieve.

# With imap4flags, the flags that the user's rules set go along.
require ["duplicate", "fileinto", "imap4flags", "mailbox", "regex", "variables"];

# Mail that could not be judged, or was only observed, stays on its way to the inbox.
if anyof (not header :matches "X-Nbfilterd" ["unsure;*", "ham;*; folder=*"],
          header :contains "X-Nbfilterd" ["reason=untrained", "reason=error", "reason=observe"]) {
    stop;
}
if header :matches "X-Nbfilterd" "*;*" { set "verdict" "${1}"; }

# Only where Dovecot's folder names start with "INBOX." or "INBOX/" is the inbox also found under that prefix.
set "prefix" "";
if mailboxexists "INBOX.INBOX" {
    set "prefix" "INBOX.";
} elsif mailboxexists "INBOX/INBOX" {
    set "prefix" "INBOX/";
}

# The folder that [folders] names. Mail that the filter never saw may bear a forged name, so nothing goes into Sent or
# Drafts, no subfolder is made, and no more than one folder a day.
if header :regex "X-Nbfilterd" "; folder=(.{1,100})$" {
    set "named" "${1}";
    set "dotted" "${1}";
    if string :matches "${dotted}" "*/*" { set "dotted" "${1}.${2}"; }
    if string :matches "${dotted}" "*/*" { set "dotted" "${1}.${2}"; }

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
