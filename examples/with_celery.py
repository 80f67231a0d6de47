from celery import Celery
from celery.worker import state
from shop import AMQP, ORDER, deserialize, serialize

from wiretag.adapters.kombu import register_for_tasks

register_for_tasks(serialize, deserialize, dead_letter="orders.dlq")

app = Celery("shop", broker=AMQP)
app.conf.update(
    task_serializer="wiretag-task",
    accept_content=["wiretag-task", "json"],  # Celery's own control messages are JSON.
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    task_default_queue="orders.celery",
    worker_redirect_stdouts=False,
)


@app.task(name="bill")
def bill(order: dict) -> None:
    print(order)
    state.should_stop = 0  # The example ends after one task.


bill.delay(ORDER)
app.worker_main(["--quiet", "worker", "--pool=solo", "--without-mingle", "--without-gossip"])
