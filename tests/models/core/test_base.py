from small_models import IMAGES

from objectwise import models
from objectwise.runner.training.cluster import Cluster


def test_fit_gives_mirrored_replicas_their_own_noise():
    class Spy(models.ReconstructionClustering):
        def objective(self, batch, noise, step):
            return {"loss": 0 * super().objective(batch, noise, step)["loss"] + noise["corruption"][:, 0]}

    with Cluster("mirrored").strategy.scope():
        model = Spy(hidden_size=4)
        model.compile("sgd")
    model.fit(IMAGES[:2], batch_size=2, verbose=0)
    first, second = (float(total) for total in model.loss_mean.total.value.values)
    assert first != second
