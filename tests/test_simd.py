"""The choice of an instruction level, and the `simd` tests at each lower level."""

import pytest

import statlssvm_fast as ls


def test_unknown_instruction_level_is_rejected(run_python):
    code = """
        try:
            import statlssvm_fast
        except ImportError as error:
            print(error)
    """
    assert "'baseline', 'avx2'" in run_python(code, STATLSSVM_SIMD="sse9")


@pytest.mark.reruns_tests
@pytest.mark.parametrize("level", ["baseline", "avx2"])
def test_lower_instruction_levels(run_python, level):
    levels = ["baseline", "avx2", "avx512"]
    if levels.index(level) >= levels.index(ls.SIMD_LEVEL):
        pytest.skip("the other tests run at this level, or the processor lacks it")
    run_python(
        f"""
        import sys, pytest, statlssvm_fast as ls
        assert ls.SIMD_LEVEL == {level!r}
        sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", ".", "-m", "simd"]))
        """,
        STATLSSVM_SIMD=level,
    )
