from tests.daemon.test_waves import phish
from tests.support.servers import wait_until


def test_a_wave_pulls_the_unread_copy_and_undoing_it_puts_that_back(new_box):
    box, (unread, read) = new_box, (phish("dan", number) for number in range(2))
    with box.site.serving() as daemon:
        daemon.wait_for_log("state=watching")
        box.deliver(unread, read)
        daemon.wait_for_log(" verdict ", 2)
        box.flag(read, "INBOX", add=[r"\Seen"])
        box.site.run("learn", "--spam", "--shared", input=phish("root"))
        wait_until(lambda: box.where(unread) == ["Junk"])
        assert box.where(read) == ["INBOX"]
        box.site.run("waves", "--undo", box.site.run("waves").stdout.split()[0])
        wait_until(lambda: box.where(unread) == ["INBOX"])
    assert "unread" not in box.learned(unread=unread, read=read)
