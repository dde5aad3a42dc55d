"""Runs all services under load while it injects faults, and then checks that nothing was lost."""

import asyncio
import sys
from collections import Counter
from contextlib import AsyncExitStack, suppress
from functools import partial
from itertools import chain
from random import Random

from sqlmodel import select

from tests.faults import offset_clock
from tests.faults.invariants import check_invariants
from tests.faults.load import (
    MAX_MAIL_MIB,
    PHRASINGS,
    generate_workload,
    retry_until_success,
    run_at_constant_rate,
    send_oversized_messages,
    store_sample_data,
    submit_by_amqp,
    submit_by_outbox,
)
from tests.faults.servers import exhaust_disk_space, mount_tmpfs, run_postgresql, run_rabbitmq
from tests.support.dovecot import PASSWORD, run_dovecot
from tests.support.imap_proxy import FETCH_FAULTS, ImapProxy
from tests.support.processes import start_process
from tests.support.services import wait_until
from tests.support.smtp import SUPPORT_ADDRESS, SmtpSink, build_mail, find_free_port, send_mail
from wenda.database import open_database
from wenda.settings import Settings
from wenda_mail.outbound.handlers import SLOW_ATTEMPT_SECONDS
from wenda_mail.schema import MailboxCursorRow

OUTAGE_SECONDS = 2
CLOCK_STEP_SECONDS = 3600
REPLICA_COUNT = 2
READY_LOG_FRAGMENT = '"event":"ready"'


class Replica:
    """One service process, restarted whenever it exits, as systemd would."""

    def __init__(self, directory, arguments, settings, clock_file):
        self.smtp_port = find_free_port()
        self.is_mail_service = arguments[-1] in ("mail", "up")
        self.current = None
        self._start_process = partial(
            start_process,
            directory,
            arguments,
            [sys.executable, "-P", offset_clock.__file__, clock_file],
            **settings,
            smtp_port=self.smtp_port,
            console_port=0,
        )

    async def supervise_process(self):
        while True:
            self.current = await self._start_process()
            exit_status = await self.current.process.wait()
            log_text = self.current.log_file.read_text("utf-8")
            assert exit_status < 0 or READY_LOG_FRAGMENT not in log_text, (
                f"a running service exited without a signal:\n{log_text[-3000:]}"
            )
            await asyncio.sleep(0.5)

    def is_ready(self):
        is_alive = self.current and self.current.process.returncode is None
        return is_alive and READY_LOG_FRAGMENT in self.current.log_file.read_text("utf-8")

    def kill(self):
        with suppress(ProcessLookupError):
            self.current.process.kill()


class FaultInjectionRun:
    def __init__(self, directory, seed):
        self.directory = directory
        self.relay = SmtpSink()
        self.postgresql = self.rabbitmq = None
        self.fault_counts = Counter()
        self.expected_outcomes = {}  # For each mail that a fault sends, by sender: sent, failed or stub.
        self._clock_file = directory / "clock-offset"
        self._last_uid = 0
        self._rng = Random(seed)
        self._relay_stack = AsyncExitStack()

    async def run(self, *, is_embedded, mail_count, exam_count, fault_count, duration_seconds):
        """Run the workload with the faults, check the invariants, and return counts of what happened."""
        workload = generate_workload(self._rng, mail_count, exam_count)
        faults = self._plan_faults(fault_count, is_embedded)
        # The services' clock starts ahead, and is right after the last fault.
        self._set_clock_offset(CLOCK_STEP_SECONDS * faults.count(self.set_clock_back))
        async with AsyncExitStack() as stack:
            await self._set_up_system(stack, is_embedded, disk_megabytes=200 + mail_count // 10)
            async with asyncio.TaskGroup() as tasks:
                supervisors = [tasks.create_task(replica.supervise_process()) for replica in self._replicas]
                await self._wait_until_ready()
                await wait_until(self._has_mailbox_cursor)
                accepted_mail_ids = await self._inject_faults(tasks, workload, faults, duration_seconds)
                await self._wait_until_ready()
                counts = await check_invariants(self, workload, accepted_mail_ids)
                for supervisor in supervisors:
                    supervisor.cancel()
        return {"faults": dict(self.fault_counts)} | counts

    async def kill_mail_service(self):
        await self._kill_random_replica(is_mail_service=True)

    async def kill_other_service(self):
        await self._kill_random_replica(is_mail_service=False)

    async def interrupt_relay(self):
        await self._relay_stack.aclose()
        await asyncio.sleep(OUTAGE_SECONDS)
        await self._relay_stack.enter_async_context(self.relay.listen())

    async def refuse_replies(self):
        """Refuse two replies for good, and three for a while."""
        errors = {
            "554 5.7.1 Relay access denied": "failed",
            "552 5.3.4 Message size exceeds fixed limit": "failed",
            "550 5.2.1 The user you are trying to contact is receiving mail too quickly": "sent",
            "554 5.2.2 mailbox full; STOREDRV.Submission.Exception:QuotaExceededException": "sent",
            "432 4.3.2 Concurrent connections limit exceeded": "sent",
        }
        for error, outcome in errors.items():
            sender, mail = self._build_tracked_mail(outcome)
            if outcome == "failed":
                self.relay.errors_by_recipient[sender] = error
            else:
                self.relay.rcpt_errors.append(error)
            await retry_until_success(partial(self._send_mail, mail))

    async def delay_relay_reply(self):
        sender, mail = self._build_tracked_mail("sent")
        self.relay.data_delays[sender] = partial(asyncio.sleep, 2 * SLOW_ATTEMPT_SECONDS)
        await retry_until_success(partial(self._send_mail, mail))

    async def fail_imap_fetches(self):
        """Fail the FETCH of one mail for good, and of one for each kind of failure for a while."""
        await self._append_mail("stub", self._rng.choice(list(FETCH_FAULTS)))
        uids = [await self._append_mail("sent", fault) for fault in FETCH_FAULTS]
        await self._append_mail("sent")
        await asyncio.sleep(OUTAGE_SECONDS)
        for uid in uids:
            del self._imap_proxy.faults[uid]

    async def set_clock_back(self):
        """Crash a mail service, and set the clock back under the others and the restarted one."""
        await self.kill_mail_service()
        self._set_clock_offset(int(self._clock_file.read_text()) - CLOCK_STEP_SECONDS)

    async def fill_disk(self):
        with exhaust_disk_space(self._mount_point):
            await asyncio.sleep(OUTAGE_SECONDS)
        if self.postgresql:  # PostgreSQL shuts down if it cannot write its WAL.
            await self.postgresql.restart()

    async def send_oversized_input(self):
        await send_oversized_messages(self._choose_smtp_port(), self._submit_request)

    async def restart_broker(self):
        await self.rabbitmq.restart()

    async def block_broker(self):
        async with self.rabbitmq.trigger_memory_alarm():
            await asyncio.sleep(OUTAGE_SECONDS)

    async def restart_database(self):
        await self.postgresql.restart()

    async def _set_up_system(self, stack, is_embedded, disk_megabytes):
        self._mount_point = stack.enter_context(mount_tmpfs(disk_megabytes))
        settings = {"data_dir": self._mount_point / "data" if is_embedded else self.directory / "data"}
        if not is_embedded:
            self.postgresql = await stack.enter_async_context(run_postgresql(self._mount_point / "data"))
            self.rabbitmq = await stack.enter_async_context(run_rabbitmq())
            settings |= {"database_url": self.postgresql.url, "amqp_url": self.rabbitmq.url}
        self.settings = Settings(**settings)
        self.database = await stack.enter_async_context(open_database(self.settings))
        self._submit_request = (
            partial(submit_by_outbox, self.database)
            if is_embedded
            else partial(submit_by_amqp, self.rabbitmq.url)
        )
        await store_sample_data(self.database)

        settings |= {"address": SUPPORT_ADDRESS, "relay_url": self.relay.url, "resend_seconds": 0.5}
        settings |= {"overall_cap": 10**6, "max_mail_mib": MAX_MAIL_MIB}
        self._dovecot = stack.enter_context(run_dovecot())
        self._imap_proxy = await stack.enter_async_context(ImapProxy(self._dovecot).listen())
        settings |= {"imap_url": self._imap_proxy.url, "imap_password": PASSWORD, "imap_poll_seconds": 0.5}
        commands = (
            [("up",)]
            if is_embedded
            else [("serve", name) for name in ("mail", "assembly", "calibration")] * REPLICA_COUNT
        )
        self._replicas = [
            Replica(self.directory, command, settings, self._clock_file) for command in commands
        ]
        await stack.enter_async_context(self._relay_stack)
        await self._relay_stack.enter_async_context(self.relay.listen())
        stack.push_async_callback(self._kill_all_replicas)

    async def _inject_faults(self, tasks, workload, faults, duration_seconds):
        """Submit the workload while injecting faults, and return the ids of the accepted mails."""
        send_operations = [partial(self._send_mail, mail) for mail in workload.mails]
        submit_operations = [
            partial(self._submit_request, event_type, body, str(index))
            for index, (event_type, body) in enumerate(workload.requests)
        ]
        fault_count = len(faults)
        interval_seconds = duration_seconds / fault_count
        send_tasks, submit_tasks = [], []
        # A slice of the workload starts with each fault, so that no fault hits an idle system.
        for index, inject_fault in enumerate(faults):
            for operations, client_tasks in (
                (send_operations, send_tasks),
                (submit_operations, submit_tasks),
            ):
                client = run_at_constant_rate(operations[index::fault_count], interval_seconds)
                client_tasks.append(tasks.create_task(client))
            await asyncio.sleep(interval_seconds / 2)
            await asyncio.gather(asyncio.sleep(interval_seconds / 2), inject_fault())
            self.fault_counts[inject_fault.__name__] += 1
        accepted_mail_ids = list(chain.from_iterable(await asyncio.gather(*send_tasks)))
        await asyncio.gather(*submit_tasks)
        return accepted_mail_ids

    def _plan_faults(self, fault_count, is_embedded):
        fault_types = [
            self.kill_mail_service,
            self.interrupt_relay,
            self.fill_disk,
            self.send_oversized_input,
            self.refuse_replies,
            self.delay_relay_reply,
            self.fail_imap_fetches,
            self.set_clock_back,
        ]
        if not is_embedded:
            fault_types += [
                self.kill_other_service,
                self.restart_broker,
                self.block_broker,
                self.restart_database,
            ]
        faults = (fault_types * fault_count)[:fault_count]  # The counts of any two types differ by at most 1.
        Random(fault_count).shuffle(faults)
        return faults

    def _set_clock_offset(self, offset_seconds):
        temporary_file = self._clock_file.with_suffix(".new")
        temporary_file.write_text(str(offset_seconds))
        temporary_file.replace(self._clock_file)

    def _build_tracked_mail(self, outcome):
        """Return the sender and the bytes of a mail that the FAQ answers, and record its `outcome`."""
        sender = f"tracked{len(self.expected_outcomes)}@example.org"
        self.expected_outcomes[sender] = outcome
        return sender, build_mail(PHRASINGS[0], sender=sender, subject=None)

    async def _append_mail(self, outcome, fetch_fault=None):
        """Put a mail into the mailbox, and return its UID."""
        self._last_uid += 1
        if fetch_fault:
            self._imap_proxy.faults[self._last_uid] = fetch_fault
        await asyncio.to_thread(self._dovecot.append_message, self._build_tracked_mail(outcome)[1])
        return self._last_uid

    async def _has_mailbox_cursor(self):
        return bool(await self.database.fetch_rows(select(MailboxCursorRow)))

    async def _kill_random_replica(self, is_mail_service):
        candidates = [replica for replica in self._replicas if replica.is_mail_service is is_mail_service]
        ready_replicas = await wait_until(lambda: [replica for replica in candidates if replica.is_ready()])
        self._rng.choice(ready_replicas).kill()

    async def _kill_all_replicas(self):
        for replica in self._replicas:
            if replica.current:
                replica.kill()
                await replica.current.process.wait()

    async def _wait_until_ready(self):
        await wait_until(lambda: all(replica.is_ready() for replica in self._replicas))

    def _choose_smtp_port(self):
        return self._rng.choice([replica.smtp_port for replica in self._replicas if replica.is_mail_service])

    def _send_mail(self, mail):
        return send_mail(self._choose_smtp_port(), mail)
