import asyncio
import threading

from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.progress import CANCEL
from mlebench_ray.scheduler.threaded_store import ThreadedStore


def test_calls_that_are_stuck_hide_neither_a_cancel_nor_the_nodes(tmp_path, monkeypatch):
    folder, is_back = SweepFolder(tmp_path), threading.Event()
    monkeypatch.setattr(folder.tries, "committed", lambda attempt_id: is_back.wait())
    folder.store.write(CANCEL, b"")

    async def main():
        store = ThreadedStore(folder)
        stuck = asyncio.gather(*(store.committed(str(number)) for number in range(100)))
        try:
            async with asyncio.timeout(30):
                await asyncio.sleep(0)
                await store.cancel_requested()
                assert await asyncio.to_thread(lambda: "nodes") == "nodes"
            assert not stuck.done()
        finally:
            is_back.set()
        assert all(await stuck)

    asyncio.run(main())
