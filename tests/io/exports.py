"""Writers of one synthetic scan in the text export formats of several instruments."""

import numpy as np


def _format_rows(separator, *columns, cell_format="{:.6g}"):
    return "".join(
        separator.join(map(cell_format.format, row)) + "\n" for row in zip(*columns, strict=True)
    )


def _make_counts(x, y):
    """Return dark, reference and sample counts whose corrected ratio is ``y``."""
    dark, white = 900 + np.arange(len(x)) % 7, 30_000 + 5.0 * np.arange(len(x))
    return dark, white, dark + y * (white - dark)


def format_nirscan(x, y):
    _, white, sample = _make_counts(x, y)
    return (
        "Method:,Column 1,,\nHost Date-Time:,3/4/25 @ 9:15:2,,\nSystem Temp hundredths:,2664,,\n"
        "Pixel to Wavelength Coefficients:,1783.94,-0.91859,-0.00024,,\nSerial Number:,77,,\n"
        "Start wavelength in nm:,900,,\nEnd wavelength in nm:,1700,,\nPGA Gain:,64,,\n"
        "Wavelength (nm),Absorbance (AU),Reference Signal (unitless),Sample Signal (unitless)\n"
    ) + _format_rows(",", x, y, white, sample)


def format_innospectra(x, y):
    settings = [
        "***Scan Config Information***,,,,,,,***Reference Scan Information***",
        "Scan Config Name:,Hadamard 1,,,,,,Scan Config Name:,Factory",
        "Start Wavelength (nm):,900,1200,1500,,,,Start Wavelength (nm):,900",
        "End Wavelength (nm):,1200,1500,1700,,,,End Wavelength (nm):,1700",
        "Num Repeats:,6,,,,,,Num Repeats:,30",
        "Data Date-Time:,2025/4/3T9:15:2,,,,,,Data Date-Time:,2019/1/1T0:0:0",
        "Serial Number:,77,,,,,,Pix-Wave Coefs:,1783.9,-0.9,-0.0002",
        "***Scan Data***",
    ]
    padded = "".join(line + "," * (15 - line.count(",")) + "\n" for line in settings)
    body = format_nirscan(x, y).partition("PGA Gain:,64,,\n")[2]
    return f"{padded}{body}***End of Scan Data***\n"


def format_avantes(x, y):
    dark, white, sample = _make_counts(x, y)
    return (
        "\nIntegration time [ms]:    6,00\nAveraging Nr. [scans]: 79\n"
        f"Data measured with spectrometer [name]: 12U1{chr(0) * 300}\n"
        "Wave   ;Sample   ;Dark     ;Reference;Reflectance\n"
        "[nm]   ;[counts] ;[counts] ;[counts] ;[%]\n\n"
    ) + _format_rows("; ", x, sample, dark, white, y).replace(".", ",")


def format_jaz(x, y):
    return (
        "Jaz Data File\n+++++\nDate: Thu Apr 03 09:15:02 CEST 2025\nSpectrometers: JAZ7\n"
        ">>>>>Begin Processed Spectral Data<<<<<\nW\tD\tR\tS\tP\n"
        + _format_rows("\t", x, *_make_counts(x, y), y)
        + ">>>>>End Processed Spectral Data<<<<<\n>>>>>Begin Calibration Data<<<<<\n"
        + _format_rows("", y / 9)
        + ">>>>>End Calibration Data<<<<<\n"
    )


def format_wasatch(x, y):
    dark, white, sample = _make_counts(x, y)
    return (
        "ENLIGHTEN Version,4.0\nSerial Number,WP-7\nTechnique,Absorbance\nLaser Wavelength,0.0\n"
        "Timestamp,2025-04-03 09:15:02.877\nCCD C0,247.9\nCCD C1,0.51\n\n"
        "Pixel,Wavelength,Processed,Raw,Dark,Reference\n"
    ) + _format_rows(",", range(len(x)), x, y, sample, dark, white)


def format_bwtek(x, y):
    dark, _, sample = _make_counts(x, y)
    zeros, wavelengths = 0 * y, 1e7 / (1e7 / 532 - x)
    pixels = range(2, len(x) + 2)
    columns = (
        pixels,
        wavelengths,
        1e7 / wavelengths,
        x,
        dark,
        zeros + 65535,
        sample,
        y,
        zeros,
        zeros,
    )
    blank = "{};   ;   ;   ;1038,2;65535;1044,1;5,9;0;0;\n"
    return (
        "File Version;BWRam4\nDate;2025-04-03 09:15:02\nmodel;BTC162\nport1;0\nbaud1;3\n"
        "laser_wavelength;532,02\nPixel;Wavelength;Wavenumber;Raman Shift;Dark;Reference;"
        "Raw data #1;Dark Subtracted #1;%TR #1;Absorbance #1;\n"
        + blank.format(0)
        + blank.format(1)
        + _format_rows(";", *columns).replace(".", ",").replace("\n", ";\n")
        + blank.format(len(x) + 2)
    )


HORIBA_HEADER = (
    "#Acq. time (s)=\t30\n#Accumulations=\t2\n#Instrument=\tLabRAM\n#Laser (nm)=\t532\n"
    "#Acquired=\t03.04.2025 09:15:02\n#AxisUnit[1]=\t1/cm\n#Z (µm)=\t9.4\n"
)


def format_horiba(x, y):
    return HORIBA_HEADER + _format_rows("\t", x, y)


def format_renishaw(x, y):
    return "#Wave\t\t#Intensity\n" + _format_rows("\t", x, y)


def format_sed(x, y):
    _, white, sample = _make_counts(x, y)
    return (
        "Comment: \nVersion: 2.2\nInstrument: PSR7\nDate: 04/02/2025,04/03/2025\n"
        "Time: 08:00:00,09:15:02\nWavelength Range: 350,2500\nAverages: 10,10\nColumns [6]:\n"
        "Data:\nWvl\tChan.#\tRad. (Ref.)\tRad. (Target)\tTgt./Ref. %\tReflect. %\n"
    ) + _format_rows("\t", x, range(len(x)), white, sample, 1.01 * y, y)


def format_sig(x, y):
    _, white, sample = _make_counts(x, y)
    return (
        "/*** Spectra Vista SIG Data ***/\nname= a.sig\ninstrument= HI: 7\nbattery= 7.59, 7.56\n"
        "time= 03.04.2025 9:00:00 AM, 03.04.2025 9:15:02 AM\ndata= \n"
    ) + _format_rows("  ", x, white, sample, y)


WRITERS = {
    writer.__name__.removeprefix("format_"): writer
    for writer in (
        format_nirscan,
        format_innospectra,
        format_avantes,
        format_jaz,
        format_wasatch,
        format_bwtek,
        format_horiba,
        format_renishaw,
        format_sed,
        format_sig,
    )
}
