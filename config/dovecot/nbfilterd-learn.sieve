# Turn a user's move into a lesson. Install it as /etc/dovecot/sieve/nbfilterd-learn.sieve.

require ["copy", "environment", "ihave", "imap4flags", "imapsieve", "regex", "variables",
         "vnd.dovecot.imapsieve", "vnd.dovecot.pipe"];

if allof (environment :is "imap.cause" "FLAG", not environment :contains "imap.changedflags" "Junk") {
    stop;
}

# The names of folders that have no special use in Dovecot's config. Add your site's own, between bars.
set :lower "spam" "
    |Junk|Spam|Junk E-mail|Junk Email|Junk-E-Mail|Junk Mail|Bulk Mail|Spam Mail|Spambox|Spamverdacht|
    |Unerwünscht|Courrier indésirable|Indésirables|Pourriel|Pourriels|Correo no deseado|No deseado|
    |Correo basura|Posta indesiderata|Indesiderata|Lixo Eletrônico|Lixo electrónico|E-mail de Lixo|
    |Ongewenste e-mail|Ongewenst|Reclame-spam|Skräppost|Uønsket e-post|Uønsket mail|Uønsket post|
    |Søppelpost|Roskaposti|Wiadomości-śmieci|Niechciane|Nevyžádaná pošta|Nevyžiadaná pošta|Levélszemét|
    |E-mail nedorit|Gereksiz|Önemsiz E-posta|Gereksiz E-posta|Ανεπιθύμητα|Ανεπιθύμητη αλληλογραφία|Спам|
    |Нежелательная почта|Небажана пошта|דואר זבל|البريد العشوائي|迷惑メール|垃圾邮件|垃圾郵件|스팸|스팸함|스팸메일함|스팸편지함|
    |정크 메일|Thư rác|";
set :lower "trash" "
    |Trash|Bin|Deleted|Deleted Items|Deleted Messages|Wastebasket|Recycle bin|Papierkorb|Gelöscht|
    |Gelöschte elemente|Gelöschte objekte|Corbeille|Éléments supprimés|Papelera|Elementos eliminados|
    |Cestino|Posta eliminata|Lixeira|Lixo|Itens excluídos|Itens eliminados|Prullenbak|Prullenmand|
    |Verwijderde items|Papperskorg|Papperskorgen|Borttaget|Borttagna objekt|Papirkurv|Slettet post|
    |Slettede elementer|Roskakori|Poistetut|Kosz|Elementy usunięte|Koš|Kôš|Odstraněná pošta|Kuka|
    |Törölt elemek|Elemente șterse|Çöp kutusu|Silinmiş öğeler|Κάδος|Διαγραμμένα|Корзина|Удалённые|Кошик|
    |Видалені|אשפה|פריטים שנמחקו|المهملات|العناصر المحذوفة|ゴミ箱|ごみ箱|削除済みアイテム|已删除|已删除邮件|废件箱|垃圾桶|刪除的郵件|휴지통|
    |지운 편지함|Thùng rác|Удаленные|Silinmiş Öğeler|";
set :lower "unsure" "|Unsure|";

if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "target" "${1}"; }
if environment :matches "vnd.dovecot.mailbox-from" "*" { set "source" "${1}"; }

if environment :regex "imap.mailbox" "^(INBOX[./])?(([^./]*)(.*[./](.*))?)$" {
    set :lower "name" "|${2}|";
    set :lower "top" "|${3}|";
    set :lower "leaf" "|${5}|";
}
if    string :contains "${spam}" "${name}" { set "to" "spam"; }
elsif string :contains "${unsure}" "${name}" { set "to" "unsure"; }
elsif string :contains ["${spam}", "${unsure}", "${trash}"] ["${top}", "${leaf}"] { set "to" "nowhere"; }
elsif environment :regex "imap.mailbox"
    "(^|[./])(Deleted[^./]*|Sent[^./]*|Drafts|EXPUNGED|Virtual|Shared|Public)($|[./])" { set "to" "nowhere"; }
else  { set "to" "ordinary"; }

if environment :regex "vnd.dovecot.mailbox-from" "^(INBOX[./])?(([^./]+).*)$" {
    set :lower "name" "|${2}|";
    set :lower "top" "|${3}|";
    if    string :contains "${spam}" "${name}" { set "from" "spam"; }
    elsif string :contains "${unsure}" "${name}" { set "from" "unsure"; }
    elsif string :contains "${trash}" "${top}" { set "from" "trash"; }
}

# The stamp tells of the folder that [folders] names for this message's verdict.
if header :regex "X-Nbfilterd" "^(spam|unsure);.*; folder=(.+)$" {
    set "verdict" "${1}";
    set "named" "${2}";
    if string :matches "${named}" "*/*" { set "dotted" "${1}.${2}"; } else { set "dotted" "${named}"; }
    if not string :is "${named}" "INBOX" {
        if string ["${named}", "${dotted}", "INBOX/${named}", "INBOX.${dotted}"] "${target}" { set "to" "${verdict}"; }
        if string ["${named}", "${dotted}", "INBOX/${named}", "INBOX.${dotted}"] "${source}" { set "from" "${verdict}"; }
    }
}

if ihave "special-use" {
    if specialuse_exists "${target}" "\\Junk" {
        set "to" "spam";
    } elsif anyof (specialuse_exists "${target}" "\\Trash", specialuse_exists "${target}" "\\Sent",
                   specialuse_exists "${target}" "\\Drafts") {
        set "to" "nowhere";
    }
    if environment :is "imap.cause" "COPY" {
        if    specialuse_exists "${source}" "\\Junk" { set "from" "spam"; }
        elsif specialuse_exists "${source}" "\\Trash" { set "from" "trash"; }
    }
}

# With "maybe", we cannot see where the message was before, and the daemon decides by what it knows of it.
if anyof (environment :is "imap.cause" "APPEND", string :is "${from}" "trash") {
    if    string :is "${to}" "spam" { set "lesson" "maybe-spam"; }
    elsif string :is "${to}" "ordinary" { set "lesson" "maybe-ham"; }
} elsif environment :is "imap.cause" "COPY" {
    if    allof (string :is "${to}" "spam", not string :is "${from}" "spam") { set "lesson" "spam"; }
    elsif allof (string :is "${to}" "ordinary", string :is "${from}" ["spam", "unsure"]) { set "lesson" "ham"; }
} elsif allof (environment :regex "imap.changedflags" "(^| )[$]?Junk( |$)", hasflag ["$Junk", "Junk"]) {
    if string :is "${to}" ["ordinary", "unsure"] { set "lesson" "spam"; }
} elsif allof (environment :regex "imap.changedflags" "(^| )[$]?No[nt]Junk( |$)",
               hasflag ["$NotJunk", "NotJunk", "NonJunk"]) {
    # Outside the spam folder, a mail client's own filter sets these on mail that nobody has read.
    if    string :is "${to}" "spam" { set "lesson" "ham"; }
    elsif allof (string :is "${to}" "unsure", hasflag ["\\Seen", "$NotJunk"]) { set "lesson" "ham"; }
    elsif allof (string :is "${to}" "ordinary",
                 anyof (hasflag "\\Seen", environment :regex "imap.changedflags" "(^| )[$]?Junk( |$)")) {
        set "lesson" "maybe-ham";
    }
}

if not string :is "${lesson}" "" {
    pipe :copy "nbfilterd-learn" ["${lesson}", "${user}"];
}
