# File spam by nbfilterd's verdict, before the user's own rules. Install it as /etc/dovecot/sieve/nbfilterd.sieve.

require ["duplicate", "fileinto", "ihave", "mailbox", "regex", "variables"];

if anyof (not header :matches "X-Nbfilterd" "spam;*", header :contains "X-Nbfilterd" "reason=observe") {
    stop;
}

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
    } elsif not anyof (string :contains "${dotted}" ".", duplicate :uniqueid "nbfilterd spam" :seconds 86400) {
        fileinto :create "${prefix}${named}";
        stop;
    }
}

if ihave "special-use" {
    if specialuse_exists "\\Junk" {
        fileinto :specialuse "\\Junk" "INBOX";
        stop;
    }
}

if    mailboxexists "${prefix}Junk" { fileinto "${prefix}Junk"; }
elsif mailboxexists "${prefix}Spam" { fileinto "${prefix}Spam"; }
elsif mailboxexists "${prefix}Junk E-mail" { fileinto "${prefix}Junk E-mail"; }
elsif mailboxexists "${prefix}Junk E-Mail" { fileinto "${prefix}Junk E-Mail"; }
elsif mailboxexists "${prefix}Junk Email" { fileinto "${prefix}Junk Email"; }
elsif mailboxexists "${prefix}Junk-E-Mail" { fileinto "${prefix}Junk-E-Mail"; }
elsif mailboxexists "${prefix}Junk Mail" { fileinto "${prefix}Junk Mail"; }
elsif mailboxexists "${prefix}junk" { fileinto "${prefix}junk"; }
elsif mailboxexists "${prefix}spam" { fileinto "${prefix}spam"; }
elsif mailboxexists "${prefix}SPAM" { fileinto "${prefix}SPAM"; }
elsif mailboxexists "${prefix}Bulk Mail" { fileinto "${prefix}Bulk Mail"; }
elsif mailboxexists "${prefix}Spam Mail" { fileinto "${prefix}Spam Mail"; }
elsif mailboxexists "${prefix}Spambox" { fileinto "${prefix}Spambox"; }
elsif mailboxexists "${prefix}Spamverdacht" { fileinto "${prefix}Spamverdacht"; }
elsif mailboxexists "${prefix}Unerwünscht" { fileinto "${prefix}Unerwünscht"; }
elsif mailboxexists "${prefix}Courrier indésirable" { fileinto "${prefix}Courrier indésirable"; }
elsif mailboxexists "${prefix}Indésirables" { fileinto "${prefix}Indésirables"; }
elsif mailboxexists "${prefix}Pourriel" { fileinto "${prefix}Pourriel"; }
elsif mailboxexists "${prefix}Pourriels" { fileinto "${prefix}Pourriels"; }
elsif mailboxexists "${prefix}Correo no deseado" { fileinto "${prefix}Correo no deseado"; }
elsif mailboxexists "${prefix}No deseado" { fileinto "${prefix}No deseado"; }
elsif mailboxexists "${prefix}Correo basura" { fileinto "${prefix}Correo basura"; }
elsif mailboxexists "${prefix}Posta indesiderata" { fileinto "${prefix}Posta indesiderata"; }
elsif mailboxexists "${prefix}Indesiderata" { fileinto "${prefix}Indesiderata"; }
elsif mailboxexists "${prefix}Lixo Eletrônico" { fileinto "${prefix}Lixo Eletrônico"; }
elsif mailboxexists "${prefix}Lixo eletrônico" { fileinto "${prefix}Lixo eletrônico"; }
elsif mailboxexists "${prefix}Lixo electrónico" { fileinto "${prefix}Lixo electrónico"; }
elsif mailboxexists "${prefix}E-mail de Lixo" { fileinto "${prefix}E-mail de Lixo"; }
elsif mailboxexists "${prefix}Ongewenste e-mail" { fileinto "${prefix}Ongewenste e-mail"; }
elsif mailboxexists "${prefix}Ongewenst" { fileinto "${prefix}Ongewenst"; }
elsif mailboxexists "${prefix}Reclame-spam" { fileinto "${prefix}Reclame-spam"; }
elsif mailboxexists "${prefix}Skräppost" { fileinto "${prefix}Skräppost"; }
elsif mailboxexists "${prefix}Uønsket e-post" { fileinto "${prefix}Uønsket e-post"; }
elsif mailboxexists "${prefix}Uønsket mail" { fileinto "${prefix}Uønsket mail"; }
elsif mailboxexists "${prefix}Uønsket post" { fileinto "${prefix}Uønsket post"; }
elsif mailboxexists "${prefix}Søppelpost" { fileinto "${prefix}Søppelpost"; }
elsif mailboxexists "${prefix}Roskaposti" { fileinto "${prefix}Roskaposti"; }
elsif mailboxexists "${prefix}Wiadomości-śmieci" { fileinto "${prefix}Wiadomości-śmieci"; }
elsif mailboxexists "${prefix}Niechciane" { fileinto "${prefix}Niechciane"; }
elsif mailboxexists "${prefix}Nevyžádaná pošta" { fileinto "${prefix}Nevyžádaná pošta"; }
elsif mailboxexists "${prefix}Nevyžiadaná pošta" { fileinto "${prefix}Nevyžiadaná pošta"; }
elsif mailboxexists "${prefix}Levélszemét" { fileinto "${prefix}Levélszemét"; }
elsif mailboxexists "${prefix}E-mail nedorit" { fileinto "${prefix}E-mail nedorit"; }
elsif mailboxexists "${prefix}Gereksiz" { fileinto "${prefix}Gereksiz"; }
elsif mailboxexists "${prefix}Önemsiz E-posta" { fileinto "${prefix}Önemsiz E-posta"; }
elsif mailboxexists "${prefix}Gereksiz E-posta" { fileinto "${prefix}Gereksiz E-posta"; }
elsif mailboxexists "${prefix}Ανεπιθύμητα" { fileinto "${prefix}Ανεπιθύμητα"; }
elsif mailboxexists "${prefix}Ανεπιθύμητη αλληλογραφία" { fileinto "${prefix}Ανεπιθύμητη αλληλογραφία"; }
elsif mailboxexists "${prefix}Спам" { fileinto "${prefix}Спам"; }
elsif mailboxexists "${prefix}Нежелательная почта" { fileinto "${prefix}Нежелательная почта"; }
elsif mailboxexists "${prefix}Небажана пошта" { fileinto "${prefix}Небажана пошта"; }
elsif mailboxexists "${prefix}דואר זבל" { fileinto "${prefix}דואר זבל"; }
elsif mailboxexists "${prefix}البريد العشوائي" { fileinto "${prefix}البريد العشوائي"; }
elsif mailboxexists "${prefix}迷惑メール" { fileinto "${prefix}迷惑メール"; }
elsif mailboxexists "${prefix}垃圾邮件" { fileinto "${prefix}垃圾邮件"; }
elsif mailboxexists "${prefix}垃圾郵件" { fileinto "${prefix}垃圾郵件"; }
elsif mailboxexists "${prefix}스팸" { fileinto "${prefix}스팸"; }
elsif mailboxexists "${prefix}스팸함" { fileinto "${prefix}스팸함"; }
elsif mailboxexists "${prefix}스팸메일함" { fileinto "${prefix}스팸메일함"; }
elsif mailboxexists "${prefix}스팸편지함" { fileinto "${prefix}스팸편지함"; }
elsif mailboxexists "${prefix}정크 메일" { fileinto "${prefix}정크 메일"; }
elsif mailboxexists "${prefix}Thư rác" { fileinto "${prefix}Thư rác"; }
else { fileinto :create "${prefix}Spam"; }
