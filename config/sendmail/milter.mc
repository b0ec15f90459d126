dnl For sendmail.mc, above the MAILER lines: stamp mail as it arrives, through the [milter] door.
dnl While the daemon is down, mail arrives unstamped; add F=T to make senders wait instead.
INPUT_MAIL_FILTER(`nbfilterd', `S=inet:7623@127.0.0.1, T=R:30s')dnl
