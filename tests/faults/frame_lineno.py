"""A frame that has raised stays at that line."""


def main(n):
    xs = [i for i in range(3)]
    t = 0
    for i in range(n, -1, -1):
        t += 100 // i


try:
    main(3_000)
except ZeroDivisionError as e:
    tb = e.__traceback__.tb_next
    print(tb.tb_lineno, tb.tb_frame.f_lineno)
