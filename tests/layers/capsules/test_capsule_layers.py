import keras
import numpy as np
import pytest
from layer_cases import normal, numpy
from scipy import special

from objectwise import layers
from objectwise.layers.capsules import poses
from objectwise.layers.spatial_transformer import unit_points


def square(pose):
    return np.concatenate([pose, np.broadcast_to([[0, 0, 1]], (*pose.shape[:-2], 1, 3))], axis=-2)


def test_poses_compose_as_matrices_do():
    outer, inner = numpy(poses.matrices(normal(5, 1, 6))), numpy(poses.matrices(normal(5, 3, 6, seed=1)))
    np.testing.assert_allclose(square(poses.compose(outer, inner)), square(outer) @ square(inner), atol=1e-6)


def test_a_similarity_keeps_angles_and_an_affine_pose_does_not():
    for similarity in (True, False):
        stretches = np.linalg.svd(poses.matrices(normal(20, 6), similarity)[..., :2], compute_uv=False)
        assert np.allclose(stretches[:, 0], stretches[:, 1], atol=1e-5) == similarity


def test_votes_move_with_their_objects():
    decoder, codes, placed = layers.ObjectDecoder(4), normal(2, 3, 5), numpy(poses.matrices(normal(2, 3, 6)))
    at_rest = decoder(codes, np.broadcast_to(np.eye(2, 3, dtype="float32"), placed.shape))["votes"]
    expected = square(placed)[:, :, None] @ square(numpy(at_rest))
    np.testing.assert_allclose(square(numpy(decoder(codes, placed)["votes"])), expected, atol=1e-6)


def test_a_bottleneck_is_all_that_a_capsule_knows_of_its_code():
    keras.utils.set_random_seed(0)
    decoder, codes = layers.ObjectDecoder(4, 16, bottleneck_size=2), normal(1, 1, 8)
    nudged = codes + 1e-3 * np.eye(9, 8, dtype="float32")[:, None]  # The last is not nudged.
    logits = numpy(decoder(nudged)["vote_logits"])[:, 0]
    spread = np.linalg.svd(logits[:8] - logits[8], compute_uv=False)
    assert spread[2] < 0.01 * spread[1]


def test_the_authors_penalty_makes_attention_read_only_the_most_present():
    layer, members = layers.SetAttention(4, 2, absence_penalty=1e32), normal(2, 4, 3)
    found = layer(members, members, np.float32([[0.9, 0.8, 0.9, 0]] * 2))
    np.testing.assert_allclose(found, layer(members, members[:, ::2], np.ones((2, 2), "float32")), atol=1e-6)


@pytest.mark.parametrize("settings", [{}, {"plain_pooling": True, "absence_penalty": 3.0}], ids=str)
def test_a_set_transformer_ignores_order_and_absent_members(settings):
    layer, members = layers.SetTransformer(3, 8, heads=2, **settings), normal(2, 6, 4)
    presence, order = np.float32([[1, 0.5, 1, 0.2, 0, 0]] * 2), [4, 2, 0, 5, 3, 1]
    found = layer(members, presence)
    np.testing.assert_allclose(layer(members[:, order], presence[:, order]), found, atol=1e-5)
    np.testing.assert_allclose(layer(members[:, :4], presence[:, :4]), found, atol=1e-5)
    members[:, 4:] = np.nan
    np.testing.assert_allclose(layer(members, presence), found, atol=1e-5)
    assert numpy(abs(layer(members[:, :3], presence[:, :3]) - found)).max() > 1e-3


def test_attention_pooling_equals_pooling_a_map_of_parameters():
    layer, features = layers.AttentionPooling(3, 4), normal(2, 3, 5, 6)
    found, flat = layer(features), features.reshape(2, 15, 6) + numpy(layer.places)
    maps = np.einsum("bpf,kfu->bpku", flat, numpy(layer.head.kernel)) + numpy(layer.head.bias)
    masks = special.softmax(flat @ numpy(layer.attention.kernel), axis=1)
    np.testing.assert_allclose(found, np.sum(masks[..., None] * maps, axis=1), atol=1e-5)


def test_a_template_at_rest_is_drawn_as_it_is_and_an_absent_one_is_not():
    decoder, rest = layers.TemplateDecoder(5), np.broadcast_to(np.eye(2, 3, dtype="float32"), (1, 2, 2, 3))
    found = decoder(rest, np.float32([[1, 0]]), unit_points((5, 5)))
    np.testing.assert_allclose(found["means"][0, 1:], numpy(decoder.templates()).reshape(2, 25, 1), atol=1e-5)
    shares = special.softmax(found["logits"][0], axis=0)
    assert (shares[1, 12] > 0.5, shares[2].max()) == (True, 0)


@pytest.mark.parametrize("alpha", [True, False])
def test_unbounded_templates_mix_as_the_authors_do(alpha):
    decoder, rest = layers.UnboundedTemplateDecoder(3, alpha=alpha), np.float32([[np.eye(2, 3)] * 2])
    inputs = rest, np.float32([[1, 0.25]]), np.concatenate([unit_points((3, 3)), [[[5, 5]]]], axis=1, dtype="float32")
    decoder(*inputs)
    planes = 10 * normal(*decoder.planes.shape)
    decoder.set_weights([planes, np.float32([-1]), np.float32(0.3)])
    drawn = planes[:, 1] if alpha else special.expit(planes[:, 0]) / np.log1p(np.exp(0.8))
    ground = np.log1p(np.exp(0.3)) if alpha else special.expit(-1) / np.log1p(np.exp(0.8))
    of_parts = np.pad(drawn.reshape(2, 9), ((0, 0), (0, 1))) + np.log([[1], [0.25]])  # The last point is outside both.
    np.testing.assert_allclose(decoder(*inputs)["logits"][0], [[ground] * 10, *of_parts], atol=1e-3)
