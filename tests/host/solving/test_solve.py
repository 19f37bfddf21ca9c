"""`hebbit solve`: readers, solution quality, and verification on a board."""

import json
from dataclasses import replace

import numpy as np
import pytest

from hebbit.codegen.solvers import METHODS, create_tour_solver
from hebbit.host import load
from hebbit.host.boards.board import Board
from hebbit.host.solving import instances
from hebbit.host.solving.instances import Cities, QuadraticCost
from hebbit.host.solving.reading import read_instance
from hebbit.host.solving.solve import solve
from hebbit.host.tasks.solver import SolverTask
from hebbit.trainer.core.errors import InputError
from support.cli import run_cli, run_cli_error, run_cli_json, run_cli_ok
from support.optima import find_min_cost, find_shortest_tour
from support.tools import require_executable

BOX = np.array([[0, 5, 3, 4], [5, 0, 4, 3], [3, 4, 0, 5], [4, 3, 5, 0]])  # the corners of a 3 by 4 rectangle
CORNERS = "name,x,y\nA,0,0\nB,3,4\nC,3,0\nD,0,4\n"
COSTS = np.array([[-1, 3, 0, 0], [0, -2, -4, 0], [0, 0, 1, 0], [0, 0, 0, 2.5]])
NODES = "NAME : EOF\nTYPE: TSP\nDIMENSION : 3\nEDGE_WEIGHT_TYPE : {}\nNODE_COORD_SECTION\n1 0 0\n2 {}\n3 0 10\nEOF\n"


@pytest.fixture
def save_instance(tmp_path):
    def save(text):
        (tmp_path / "instance.csv").write_bytes(text.encode())
        return tmp_path / "instance.csv"

    return save


@pytest.mark.parametrize("method", METHODS)
def test_tours_are_valid_and_nearly_optimal(method):
    excess = []
    for points in np.random.default_rng(7).random((12, 10, 2)):
        solution = solve(cities := Cities.at(points), method=method)
        assert sorted(solution.answer) == list(range(10))
        excess.append(solution.cost / find_shortest_tour(cities.table) - 1)
    assert min(excess) > -1e-9 and np.mean(excess) <= 0.02


@pytest.mark.parametrize("method", METHODS)
def test_quadratic_costs_equal_brute_force(method):
    for matrix in np.random.default_rng(7).integers(-99, 100, (8, 12, 12)):
        assert solve(QuadraticCost.of(matrix), method=method).cost == find_min_cost(matrix)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [0, 1e-9, 1e12])
def test_scaled_distances_give_scaled_cost(method, scale):
    assert solve(Cities.apart(BOX * scale), method=method).cost == pytest.approx(14 * scale, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "text",
    [
        CORNERS,
        "0,0\n3,4\n3,0\n0,4",
        "\ufeffMy depots\r\n\r\nCity;Y (m);X (m);Stock\r\nA;0,0;0,0;7\r\nB;4;3;1\r\nC;0;3,0;\r\nD;4;0;2\r\n;;;\r\n",
        '# a remark\n"Aa, upper",0,0\nB,3,4\nC,3,0\nD,0,4\n',
        "4\n 1  20 10\n 2  23 14\n 3  23 10\n 4  20 14\n",
        ",0,1\n0,0.0,0.0\n1,3.0,4.0\n2,3.0,0.0\n3,0.0,4.0\n",
        "0,1\n0.0,0.0\n3.0,4.0\n3.0,0.0\n0.0,4.0\n",
        "id\tx\ty\n7\t0\t0\n8\t3\t4\n9\t3\t0\n5\t0\t4\n",
        ",w,x,y,z\nw,0,5,3,4\nx,5,0,4,3\ny,3,4,0,5\nz,4,3,5,0\n",
        "0 5 3 4\n5 0 4 3\n3 4 0 5\n4 3 5 0\n",
    ],
)
def test_city_file_variants_give_same_distances(save_instance, text):
    assert read_instance(save_instance(text)).table.tolist() == BOX.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "-1,3,0,0\n0,-2,-4,0\n0,0,1,0\n0,0,0,2.5\n",
        "4 6\n1 1 -1\n1 2 3\n2 2 -2\n2 3 -4\n3 3 1\n4 4 2.5\n",
        "c qbsolv\np qubo 0 4 4 2\n0 0 -1\n1 1 -2\n2 2 1\n3 3 2.5\nc couplers\n0 1 3\n1 2 -4\n",
        "i,j,value\n1,1,-1\n1,2,1\n1,2,2\n2,2,-2\n2,3,-4\n3,3,1\n4,4,2.5\n",
    ],
)
def test_cost_file_variants_give_same_matrix(save_instance, text):
    actual = run_cli_json("solve", save_instance(text))
    assert (actual["bits"], actual["cost"]) == ([0, 1, 1, 0], -5)
    assert read_instance(save_instance(text)).table.tolist() == COSTS.tolist()


def test_npy_matrix_is_solved_and_nan_is_rejected(tmp_path):
    np.save(path := tmp_path / "costs.npy", COSTS)
    assert solve(path).cost == -5
    np.save(path, COSTS * np.nan)
    assert "nan in row 1" in run_cli_error("solve", path)


def test_latitude_and_longitude_give_kilometres(save_instance):
    assert solve(save_instance("lat,lon\n0,0\n90,0\n0,90\n")).cost == pytest.approx(3 * 10_007.5, rel=1e-4)


@pytest.mark.parametrize(
    ("rule", "point", "distance"),
    [("EUC_2D", "2.5 0", 3), ("EUC_2D", "1 1", 1), ("CEIL_2D", "1 1", 2), ("ATT", "10 0", 4), ("GEO", "-1.30 0", 167)],
)
def test_tsplib_distance_follows_rounding_rule(save_instance, rule, point, distance):
    assert read_instance(save_instance(NODES.format(rule, point))).table[0, 1] == distance


@pytest.mark.parametrize(
    ("layouts", "weights"),
    [
        ("FULL_MATRIX", "0 1 2 3 1 0 4 5\n2 4 0 6 3 5 6 0"),
        ("UPPER_ROW LOWER_COL", "1 2 3 4 5 6"),
        ("LOWER_ROW UPPER_COL", "1 2 4 3 5 6"),
        ("UPPER_DIAG_ROW LOWER_DIAG_COL", "0 1 2 3 0 4 5 0 6 0"),
        ("LOWER_DIAG_ROW UPPER_DIAG_COL", "0 1 0 2 4 0 3 5 6 0"),
    ],
)
def test_tsplib_matrix_formats_give_same_table(save_instance, layouts, weights):
    for layout in layouts.split():
        text = f"DIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\nEDGE_WEIGHT_SECTION\n{weights}"
        assert read_instance(save_instance(text)).table.tolist() == [
            [0, 1, 2, 3],
            [1, 0, 4, 5],
            [2, 4, 0, 6],
            [3, 5, 6, 0],
        ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", "", "no numbers"),
        ("x,y\n0,0\n1,oops\n2,2\n", "", "row 3, column 'y' is 'oops'"),
        ("0,0\n1\n2,2\n3,3\n", "", "row 2 has 1 cells"),
        ("x,y\n0,0\n1,1\n", "", "2 cities"),
        ("1,2\n" * 181, "", "from 3 to 180"),
        ("1,2\n" * 65, "--method network", "limit is 64"),
        ("1 1 1\n1 999999999 1\n", "", "999,999,999 variables"),
        ("1 1 2\n2 3 1\n3 1 5\n4 2 2\n", "", "--layout points for a city's coordinates in each row, or --layout terms"),
        ("0,1,2\n1,0,3\n2,4,0\n", "--layout distances", "from city 2 to 3 is 3, and back is 4"),
        (NODES.format("EUC_2D", "1"), "", "has 8 values, but 3 cities need 9"),
        (NODES.format("XRAY1", "1 1"), "", "XRAY1"),
        (NODES.format("GEO", "1 1").replace(": TSP", ": ATSP"), "", "ATSP"),
        (CORNERS, "--method magic", "anneal or network"),
        (CORNERS, "--attempts 0", "--attempts"),
        (CORNERS, "--form fast", "add --port"),
    ],
    ids=lambda value: value[:12],
)
def test_invalid_instance_or_option_error_names_cause(save_instance, text, options, message):
    assert message in run_cli_error("solve", save_instance(text), *options.split())


def test_instance_is_never_overwritten(save_instance):
    assert "also the input" in run_cli_error("solve", path := save_instance(CORNERS), "-o", path)
    assert path.read_text() == CORNERS


def test_tour_is_shown_by_name_and_plotted(save_instance, tmp_path):
    pytest.importorskip("matplotlib")
    output = run_cli_ok("solve", save_instance(CORNERS.replace("D", r"$\oops$")), "--plot", tmp_path / "tour.png")
    assert "A, C, B, $" in output or "$, B, C" in output
    assert "length  14\n" in output and (tmp_path / "tour.png").read_bytes().startswith(b"\x89PNG")


def test_no_valid_tour_exits_with_status_4(save_instance, monkeypatch):
    program = create_tour_solver(9, "network")
    one_sweep = replace(program, ops=(replace(program.ops[0], sweeps=1),))
    monkeypatch.setattr(instances, "create_tour_solver", lambda *_: one_sweep)
    result = run_cli("solve", save_instance("0,0\n" * 9), "--json")
    assert (result.status, json.loads(result.out)["tour"]) == (4, None) and "no valid tour" in result.err


@pytest.mark.parametrize("port", ["native", "virtual", "micropython"])
def test_board_solution_equals_host_solution(save_instance, port):
    if port == "micropython":
        require_executable("micropython")
    expected = run_cli_json("solve", save_instance(CORNERS), "--attempts", 2)
    actual = run_cli_json("solve", save_instance(CORNERS), "--attempts", 2, "--port", port)
    assert actual.items() >= expected.items() and actual["mismatches"] == 0
    assert bool(actual["cycles"]) == (port == "virtual")


def test_board_mismatch_exits_with_status_1(save_instance, monkeypatch):
    original_run = Board.run
    monkeypatch.setattr(
        Board, "run", lambda *a, **k: (x._replace(output=b"\7" + x.output[1:]) for x in original_run(*a, **k))
    )
    result = run_cli("solve", save_instance(CORNERS), "--port", "native", "--json")
    assert (result.status, json.loads(result.out)["length"]) == (1, 14) and "the board has 7" in result.err


def test_saved_solver_accepts_other_instance_of_same_size(save_instance, tmp_path):
    run_cli_ok("solve", save_instance(CORNERS), "-o", path := tmp_path / "solver.hebbit")
    run_cli_ok("export", path, "--target", "uf2", "-o", uf2 := tmp_path / "solver.uf2")
    assert solve(Cities.apart(3 * BOX), port="virtual", firmware=uf2).as_dict()["length"] == 42
    program, task = load(path).program, SolverTask()
    assert (
        isinstance(load(path).task, SolverTask)
        and task.make_table(program, program.run([[5, 3, 4, 4, 3, 5, 0]]))[-1][1] == 14
    )
    with pytest.raises(InputError, match="hebbit solve"):
        task.make_evaluation_set(program, None)


@pytest.mark.parametrize("command", [("eval",), ("predict",), ("verify", "--port", "native")])
def test_other_commands_reject_solver_model(save_instance, tmp_path, command):
    run_cli_ok("solve", cities := save_instance(CORNERS), "-o", path := tmp_path / "solver.hebbit")
    result = run_cli(*command, path, cities)
    assert result.status == 2 and "with `hebbit solve FILE" in result.err
